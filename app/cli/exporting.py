"""The export that `export` and `crawl -o` share."""

import sys
from pathlib import Path

from longline.cli.output import count_of, say
from longline.corpus.documents import documents
from longline.corpus.export import require_writable_file, whole_file, write_jsonl
from longline.errors import UsageError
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
    found = documents(servers.engine, servers.settings().storage_path, batch_id, duplicates)
    if output is None or output == Path("-"):
        write_jsonl(found, sys.stdout.buffer, duplicates)
        return
    with whole_file(output) as file:
        count = write_jsonl(found, file, duplicates)
    say(f"Wrote {count_of(count, 'document')} to {output}")
