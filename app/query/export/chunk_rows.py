"""The rows of `--chunks`, alone and with `--since`."""

from collections.abc import Iterator, Sequence
from functools import partial

from longline.query.changes import Changes
from longline.query.damage import Damage
from longline.query.documents import Document, read_present
from longline.query.export.columns import OF_A_CHUNK, Column, Row, row_from

_OF_A_CHANGE = ("op", "cursor", "reason")


def chunk_rows(document: Document, columns: Sequence[Column], size: int) -> list[Row]:
    of_document = row_from(document, [column for column in columns if column not in OF_A_CHUNK])
    return [
        {c.name: of_document[c.name] if c.name in of_document else c.read(chunk) for c in columns}
        for chunk in document.chunks(size)
    ]


def changed_chunk_rows(changes: Changes, columns: Sequence[Column], size: int, damage: Damage) -> Iterator[Row]:
    """For each change, a delete of all the document's chunks, and then an upsert of each that it has now."""
    read = partial(chunk_rows, columns=[column for column in columns if column.name not in _OF_A_CHANGE], size=size)
    before = changes.cursor
    for change in changes:
        chunks: list[Row] = []
        if change.document is not None:
            with damage.of_page(change.url):
                chunks = read_present(change.document, read) or []
        reason = "replaced" if change.document else change.reason
        delete = {"op": "delete", "cursor": before, "document_id": change.id, "url": change.url, "reason": reason}
        rows = [{column.name: delete[column.name] for column in columns if column.name in delete}]
        rows += ({"op": "upsert", "cursor": before} | chunk for chunk in chunks)
        # Only the last row moves on, so a reader that stops within a document gets all of it again.
        rows[-1]["cursor"] = before = change.cursor
        yield from rows
