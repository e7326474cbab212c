"""The export that `export` and `crawl -o` share."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from longline.cli.output import count_of, say
from longline.corpus.changes import Changes
from longline.corpus.documents import documents, with_text
from longline.corpus.export import change_row, require_writable_file, row_of, whole_file, write_jsonl
from longline.errors import UsageError
from longline.graph.edges import edges
from longline.graph.pagerank import refresh_ranks
from longline.runtime.servers import Servers

_OTHER_FORMATS = (".csv", ".tsv", ".parquet", ".warc", ".gz", ".zip", ".xlsx", ".md", ".txt", ".html")


def check_export(output: Path | None, format: str | None) -> None:
    if format not in (None, "jsonl"):
        raise UsageError(f"unknown format {format!r}: choose jsonl")
    if output and format is None and output.suffix.lower() in _OTHER_FORMATS:
        raise UsageError(
            f"the export is JSON Lines, which {output.name} does not suggest: name it .jsonl, or add --format jsonl"
        )
    if output and output != Path("-"):
        require_writable_file(output)


def write_export(servers: Servers, batch_id: int | None, output: Path | None, duplicates: bool) -> None:
    engine, folder = servers.engine, servers.settings().storage_path
    refresh_ranks(engine)
    found = with_text(engine, folder, documents(engine, folder, batch_id, duplicates))
    _write((row_of(document, duplicates) for document in found), output, "document")


def write_links(servers: Servers, batch_id: int | None, output: Path | None) -> None:
    _write((edge._asdict() for edge in edges(servers.engine, batch_id)), output, "link")


def write_changes(servers: Servers, since: str, output: Path | None) -> None:
    changes = Changes(servers.engine, servers.settings().storage_path, since)
    _write(map(change_row, changes), output, "change")
    say(f"Next cursor: {changes.cursor}")


def _write(rows: Iterable[dict[str, Any]], output: Path | None, noun: str) -> None:
    if output is None or output == Path("-"):
        write_jsonl(rows, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    with whole_file(output) as file:
        count = write_jsonl(rows, file)
    say(f"Wrote {count_of(count, noun)} to {output}")
