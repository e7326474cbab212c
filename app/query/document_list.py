"""Documents, a page at a time, in the order of their ids. A host's documents come together."""

from sqlalchemy import Connection

from longline.core.settings.storage_location import StorageLocation
from longline.query.document_choice import DocumentChoice
from longline.query.document_filters import AMONG_BATCHES
from longline.query.documents import Document, find_documents
from longline.query.paging import Page, Window, are_small, id_of, matching_ids, scan

_OF_SMALL_BATCHES = f"""(
    SELECT page.* FROM (
        SELECT DISTINCT url_id
        FROM (SELECT url_id FROM members WHERE batch_id + 0 {AMONG_BATCHES} AND reached OFFSET 0) m
        WHERE url_id > :after ORDER BY url_id
    ) m, LATERAL (SELECT * FROM pages WHERE url_id = m.url_id OFFSET 0) page)"""


def page_of_documents(
    connection: Connection, storage: StorageLocation, choice: DocumentChoice, cursor: str | None, limit: int
) -> Page[Document]:
    filters = choice.filters
    rows = f"""
        SELECT p.url_id, (
            SELECT {choice.condition_by_page} FROM versions v
            WHERE (v.url_id, v.fetched_at) = (p.url_id, p.version_at) AND v.text_record IS NOT NULL) AS fits
        FROM (
            SELECT url_id, state, original, version_at
            FROM {_OF_SMALL_BATCHES if are_small(connection, filters.batches) else "pages"} p
            WHERE url_id > :after AND {filters.on_host} ORDER BY url_id LIMIT :size) p
    """

    def look(after: str, size: int, most: int) -> Window[Document]:
        ids, last = matching_ids(connection, rows, choice.parameters, after, size, most)
        found = find_documents(connection, storage, ids, filters.batches)
        return Window([(key, found[key]) for key in ids if key in found], last)

    return scan(look, id_of(cursor), limit)
