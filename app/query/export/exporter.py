"""Carries a plan out: streams documents, links or changes into its format."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from sqlalchemy import Engine

from longline.core.settings.storage_location import StorageLocation
from longline.query.changes import Change, Changes
from longline.query.damage import Damage
from longline.query.date_warnings import date_warnings
from longline.query.document_choice import DocumentChoice
from longline.query.documents import documents, read_documents, read_present
from longline.query.export.captures import responses
from longline.query.export.chunk_rows import changed_chunk_rows, chunk_rows
from longline.query.export.columns import Column, Row, row_from
from longline.query.export.destination import output_to
from longline.query.export.export_plan import ARCHIVE_FORMATS, FOLDER_FORMATS, ExportPlan
from longline.query.export.folder import INDEX_NAME, markdown_file, text_file, write_folder
from longline.query.export.jsonl import write_jsonl
from longline.query.export.parquet import write_parquet
from longline.query.export.spreadsheet import write_csv
from longline.query.export.wacz import write_wacz
from longline.query.export.warc_export import index_path, write_warc
from longline.query.graph.edges import edges
from longline.query.graph.pagerank import refresh_ranks

_OF_AN_UPSERT = ("op", "cursor")
_OF_A_DELETE = (*_OF_AN_UPSERT, "id", "url", "reason")


@dataclass(frozen=True, slots=True)
class Exported:
    count: int
    noun: str
    index: Path | None = None
    cursor: str | None = None


def carry_out(
    plan: ExportPlan,
    engine: Engine,
    storage: StorageLocation,
    batches: Sequence[int] | None,
    warn: Callable[[str], None],
    retention: float | None = None,
) -> Exported:
    plan = replace(plan, filters=plan.filters.of_batches(batches))
    for warning in date_warnings(engine, plan.filters, retention, versions=plan.versions):
        warn(warning)
    advice = ", or add --skip-damaged to `longline export`" if plan.since is None else ""
    damage = Damage(engine, storage, warn if plan.skip_damaged else None, advice)
    exported = _write(plan, engine, storage, damage, warn)
    if damage.count:
        warn(f"Pages left out as damaged or lost: {damage.count:,}. `longline verify` lists them.")
    return exported


def _write(
    plan: ExportPlan,
    engine: Engine,
    storage: StorageLocation,
    damage: Damage,
    warn: Callable[[str], None],
) -> Exported:
    if plan.format in ARCHIVE_FORMATS:
        return _write_archive(plan, engine, storage, damage)
    if plan.links:
        links = (row_from(edge, plan.columns) for edge in edges(engine, plan.filters))
        return Exported(_write_rows(plan, links, warn), "link")
    if plan.since is not None:
        changes = Changes(engine, storage, plan.since, filters=plan.filters)
        if plan.chunk_size:
            count = _write_rows(plan, changed_chunk_rows(changes, plan.columns, plan.chunk_size, damage), warn)
            return Exported(count, "row", cursor=changes.cursor)
        count = _write_rows(plan, change_rows(changes, plan.columns, damage), warn)
        return Exported(count, "change", cursor=changes.cursor)
    if any(column.name == "pagerank" for column in plan.columns):
        refresh_ranks(engine)
    chosen = (engine, storage, DocumentChoice(plan.filters, plan.duplicates, plan.distinct))
    if plan.chunk_size:
        chunks = read_documents(*chosen, partial(chunk_rows, columns=plan.columns, size=plan.chunk_size), damage)
        return Exported(_write_rows(plan, chain.from_iterable(chunks), warn), "chunk")
    if plan.path and plan.format in FOLDER_FORMATS:
        page_file = text_file if plan.format == "text" else markdown_file
        pages = read_documents(*chosen, partial(page_file, plan.columns), damage)
        return Exported(write_folder(pages, plan.path), "document", plan.path / INDEX_NAME)
    rows = read_documents(*chosen, partial(row_from, columns=plan.columns), damage)
    return Exported(_write_rows(plan, rows, warn), "document")


def _write_archive(plan: ExportPlan, engine: Engine, storage: StorageLocation, damage: Damage) -> Exported:
    captures = responses(engine, storage, plan.filters, damage, versions=plan.versions)
    noun = "capture" if plan.versions else "response"
    if plan.format == "warc":
        return Exported(write_warc(captures, plan.path, plan.stream), noun, index_path(plan.path))
    listed = None
    if not plan.versions:
        listed = (one.id for one in documents(engine, storage, DocumentChoice(plan.filters, plan.duplicates)))
    return Exported(write_wacz(captures, listed, plan.path, plan.stream), noun)


def _write_rows(plan: ExportPlan, rows: Iterable[Row], warn: Callable[[str], None]) -> int:
    compressed = plan.path is not None and plan.path.suffix.lower() == ".gz" and plan.format != "parquet"
    with output_to(plan.path, plan.stream, compressed=compressed) as output:
        if plan.format == "csv":
            return write_csv(rows, plan.columns, output, warn)
        if plan.format == "parquet":
            return write_parquet(rows, plan.columns, output)
        return write_jsonl(rows, output)


def change_rows(changes: Iterable[Change], columns: Sequence[Column], damage: Damage) -> Iterator[Row]:
    of_upsert = [column for column in columns if column.name in _OF_AN_UPSERT]
    of_document = partial(row_from, columns=[c for c in columns if c.name not in (*_OF_AN_UPSERT, "reason")])
    of_delete = [column for column in columns if column.name in _OF_A_DELETE]
    for change in changes:
        if change.document is None:
            yield row_from(change, of_delete)
            continue
        with damage.of_page(change.url):
            row = read_present(change.document, of_document)
        if row is not None:  # or else its delete is yet to come
            yield row_from(change, of_upsert) | row
