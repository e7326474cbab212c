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
from longline.query.export.endings import format_of
from longline.query.export.folder import USUAL_FIELDS
from longline.query.export.parquet import require_pyarrow
from longline.query.export.warc_export import index_path

ROW_FORMATS = ("jsonl", "csv", "parquet")
FOLDER_FORMATS = ("text", "markdown")
ARCHIVE_FORMATS = ("warc", "wacz")
FORMATS = (*ROW_FORMATS, *ARCHIVE_FORMATS, *FOLDER_FORMATS)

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
    versions: bool = False  # every capture, and not only each URL's last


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
    versions: bool = False,
) -> ExportPlan:
    path = None if output in STANDARD_OUTPUT else output
    format = format_of(path) if format is None else format
    if format not in FORMATS:
        raise UsageError(f"unknown format {format!r}: choose {', '.join(FORMATS)}")
    if format not in ROW_FORMATS and (links or since is not None):
        raise UsageError(f"{'--links' if links else '--since'} gives rows: choose --format {', '.join(ROW_FORMATS)}")
    if format in ARCHIVE_FORMATS and fields:
        raise UsageError(f"a {format.upper()} holds whole responses: leave out --fields")
    if versions and format not in ARCHIVE_FORMATS:
        raise UsageError(f"--versions gives captures, not {format}: choose --format {' or '.join(ARCHIVE_FORMATS)}")
    if distinct and (duplicates or links or format in ARCHIVE_FORMATS):
        raise UsageError("--distinct chooses among documents: it goes with none of --all, --links and a WARC or WACZ")
    if filters.at:
        _require_history(links, distinct, since)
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
        format, path, columns, filters, duplicates, distinct, links, since, skip_damaged, chunk_size, stream, versions
    )


def _require_history(links: bool, distinct: bool, since: str | None) -> None:
    if links:
        raise UsageError("--at does not go with --links: only a page's present links are kept")
    if distinct:
        raise UsageError("--at does not go with --distinct: only the present groups of similar pages are kept")
    if since is not None:
        raise UsageError("--at does not go with --since, which leads up to the present: give one of them")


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
        if format in ("parquet", *ARCHIVE_FORMATS) and stream.isatty():
            raise UsageError(f"--format {format} is not for a terminal: name a file with -o")
    elif format in FOLDER_FORMATS:
        require_writable_folder(path)
    elif path.is_dir():
        raise LonglineError(f"cannot write {path}: it is a folder, which only --format text and markdown write")
    else:
        require_writable_file(path)
        if format == "warc" and (index := index_path(path)):
            require_writable_file(index)
