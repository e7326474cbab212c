"""What to export and where, checked before any corpus is opened or any page is crawled."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from longline.core.errors import LonglineError, UsageError
from longline.query.chunks import USUAL_CHUNK_SIZE, checked_chunk_size
from longline.query.document_filters import NO_FILTERS, Filters
from longline.query.export.columns import (
    CHANGE_FIELDS,
    CHUNK_CHANGE_FIELDS,
    CHUNK_FIELDS,
    DOCUMENT_FIELDS,
    LINK_FIELDS,
    Column,
    choose_columns,
    usual_names,
)
from longline.query.export.destination import STANDARD_OUTPUT, require_writable_file, require_writable_folder
from longline.query.export.folder import USUAL_FIELDS
from longline.query.export.parquet import require_pyarrow
from longline.query.export.warc_export import index_path

ROW_FORMATS = ("jsonl", "csv", "parquet")
FOLDER_FORMATS = ("text", "markdown")
FORMATS = (*ROW_FORMATS, "warc", *FOLDER_FORMATS)

_ENDINGS = {
    **dict.fromkeys((".jsonl.gz", ".ndjson.gz", ".json.gz"), "jsonl"),
    **dict.fromkeys((".csv", ".csv.gz"), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".warc", ".warc.gz"), "warc"),
}
_OF_PAGES = {".txt": "text", ".md": "markdown"}
_OF_NO_FORMAT = (".tsv", ".gz", ".zip", ".xlsx", ".html")
_OF_EVERY_CHANGE = ("op", "cursor", "id")


@dataclass(frozen=True)
class ExportPlan:
    format: str
    path: Path | None  # None is standard output
    columns: tuple[Column, ...]
    filters: Filters
    duplicates: bool
    distinct: bool
    links: bool
    since: str | None
    skip_damaged: bool
    chunk_size: int | None = None  # None unless the rows are chunks
    stream: IO[bytes] | None = None  # in place of standard output


def plan_export(
    output: Path | None,
    format: str | None,
    *,
    fields: Sequence[str] | None = None,
    filters: Filters = NO_FILTERS,
    duplicates: bool = False,
    distinct: bool = False,
    links: bool = False,
    since: str | None = None,
    skip_damaged: bool = False,
    chunks: bool = False,
    chunk_size: int | None = None,
    stream: IO[bytes] | None = None,
) -> ExportPlan:
    path = None if output in STANDARD_OUTPUT else output
    format = _format_of(path) if format is None else format
    if format not in FORMATS:
        raise UsageError(f"unknown format {format!r}: choose {', '.join(FORMATS)}")
    if format not in ROW_FORMATS and (links or since is not None):
        raise UsageError(f"{'--links' if links else '--since'} gives rows: choose --format {', '.join(ROW_FORMATS)}")
    if format == "warc" and fields:
        raise UsageError("a WARC holds whole responses: leave out --fields")
    if distinct and (duplicates or links or format == "warc"):
        raise UsageError("--distinct chooses among documents: it goes with none of --all, --links and a WARC")
    if distinct and since is not None:
        raise UsageError("--since gives every document: leave out --distinct, and pass over rows that have similar_to")
    if since is not None and (duplicates or links):
        raise UsageError("--since follows documents: leave out --all and --links")
    if since is not None and filters.has_dates:
        raise UsageError("--since takes no dates, as a page can pass or leave them without a change: give one of them")
    if since is not None and skip_damaged:
        raise UsageError("--since cannot skip a page, as its cursor would pass the change: leave out --skip-damaged")
    chunk_size = _chunk_size(chunks, chunk_size, format, links)
    columns = _columns(format, fields, duplicates, links, since is not None, chunks)
    _require_destination(format, path, stream or sys.stdout)
    return ExportPlan(
        format, path, columns, filters, duplicates, distinct, links, since, skip_damaged, chunk_size, stream
    )


def _chunk_size(chunks: bool, size: int | None, format: str, links: bool) -> int | None:
    if not chunks:
        if size is not None:
            raise UsageError("--chunk-size is the size of --chunks: give both")
        return None
    if format not in ROW_FORMATS:
        raise UsageError(f"--chunks gives rows: choose --format {', '.join(ROW_FORMATS)}")
    if links:
        raise UsageError("--chunks and --links give different rows: choose one")
    return checked_chunk_size(USUAL_CHUNK_SIZE if size is None else size)


def _format_of(path: Path | None) -> str:
    if path is None:
        return "jsonl"
    if named := next((format for ending, format in _ENDINGS.items() if path.name.lower().endswith(ending)), None):
        return named
    if format := _OF_PAGES.get(path.suffix.lower()):
        raise UsageError(
            f"{path.name} would be one file: for a file a page, give --format {format} and a folder's name"
        )
    if path.suffix.lower() in _OF_NO_FORMAT:
        raise UsageError(f"no format goes by a name like {path.name}: end it in .jsonl, .csv, .parquet or .warc.gz")
    return "jsonl"


def _columns(
    format: str, fields: Sequence[str] | None, duplicates: bool, links: bool, changes: bool, chunks: bool
) -> tuple[Column, ...]:
    if links:
        return choose_columns(LINK_FIELDS, usual_names(LINK_FIELDS), fields)
    if changes:
        known = CHUNK_CHANGE_FIELDS if chunks else CHANGE_FIELDS
        always = choose_columns(known, [*_OF_EVERY_CHANGE, *["document_id"] * chunks], None)
        return tuple(dict.fromkeys((*always, *choose_columns(known, usual_names(known), fields))))
    known = CHUNK_FIELDS if chunks else DOCUMENT_FIELDS
    usual = USUAL_FIELDS if format in FOLDER_FORMATS else usual_names(known)
    if duplicates:  # before `similar_to`, which is newer, so that each column keeps its place
        usual = sorted([*usual, "duplicate_of"], key=lambda name: name == "similar_to")
    return choose_columns(known, usual, fields)


def _require_destination(format: str, path: Path | None, stream: IO[Any]) -> None:
    if format == "parquet":
        require_pyarrow()
    if path is None:
        if format in FOLDER_FORMATS:
            raise UsageError(f"--format {format} writes a file for each page: name their folder with -o")
        if format in ("parquet", "warc") and stream.isatty():
            raise UsageError(f"--format {format} is not for a terminal: name a file with -o")
    elif format in FOLDER_FORMATS:
        require_writable_folder(path)
    elif path.is_dir():
        raise LonglineError(f"cannot write {path}: it is a folder, which only --format text and markdown write")
    else:
        require_writable_file(path)
        if format == "warc" and (index := index_path(path)):
            require_writable_file(index)
