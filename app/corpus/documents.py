"""Documents: the live pages of a corpus, with their text and HTML read from the WARC files on demand."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, Row, text

from longline.db.engine import stream
from longline.fetch.decoding import decode_body
from longline.fetch.headers import parse_head
from longline.storage.files import Location, read_block
from longline.urls.keys import short_id
from longline.urls.resolve import host_of

_END_OF_HEAD = re.compile(rb"\n\r?\n")


@dataclass(frozen=True, slots=True)
class _Stored:
    folder: Path
    text: Location
    body: Location
    size: int
    charset: str


@dataclass(frozen=True, kw_only=True)
class Document:
    id: str
    url: str
    host: str
    status: int
    fetched_at: datetime
    title: str | None
    description: str | None
    published_at: str | None
    language: str | None
    canonical_url: str | None
    content_hash: str
    depth: int
    batches: list[str]
    duplicate_of: str | None
    _stored: _Stored = field(repr=False, compare=False)

    @cached_property
    def text(self) -> str:
        """The main text, with a blank line between paragraphs."""
        return read_block(self._stored.folder, self._stored.text).decode()

    @property
    def body(self) -> bytes:
        """The page's bytes, decompressed."""
        block = read_block(self._stored.folder, self._stored.body)
        start = found.end() if (found := _END_OF_HEAD.search(block)) else len(block)
        return decode_body(block[start:], parse_head(block[:start])[1], self._stored.size)

    @cached_property
    def html(self) -> str:
        from longline.parse.charset import decode_as  # loads the HTML parser

        return decode_as(self.body, self._stored.charset).removeprefix("\ufeff")


def _location(record: str) -> str:
    return f"""(SELECT json_build_array(f.name, f.folder, r.start, r.length)
                FROM records r JOIN warc_files f ON f.id = r.file_id WHERE r.id = {record})"""


_DOCUMENTS = f"""
    SELECT p.url_id, v.url, v.status, v.fetched_at, v.title, v.description, v.published_at, v.language,
           v.canonical_url, v.content_hash, v.size, v.charset, reach.depth, reach.batches,
           (SELECT ov.url FROM pages o JOIN versions ov ON (ov.url_id, ov.fetched_at) = (o.url_id, o.version_at)
            WHERE o.url_id = p.original) AS duplicate_of,
           {_location("v.text_record")} AS text_at,
           {_location("(SELECT record FROM bodies WHERE content_hash = v.content_hash)")} AS body_at
    FROM pages p JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at), LATERAL (
        SELECT coalesce(min(m.depth) FILTER (WHERE m.batch_id = :batch), min(m.depth)) AS depth,
               array_agg(b.name ORDER BY b.id) AS batches
        FROM members m JOIN batches b ON b.id = m.batch_id WHERE m.url_id = p.url_id AND m.reached
    ) reach
    WHERE v.text_record IS NOT NULL
"""
_OF_CORPUS = text(
    f"{_DOCUMENTS} AND (p.state = 'stored' OR (:duplicates AND p.state = 'duplicate')) ORDER BY v.fetched_at"
)
# Where a batch has copies of a page but not the original, the first copy stands in for it.
_OF_BATCH = text(f"""
    {_DOCUMENTS} AND p.url_id IN (
        SELECT DISTINCT ON (CASE WHEN :duplicates THEN url_id ELSE coalesce(d.original, url_id) END) url_id
        FROM members m JOIN pages d USING (url_id)
        WHERE m.batch_id = :batch AND m.reached AND d.state IN ('stored', 'duplicate')
        ORDER BY CASE WHEN :duplicates THEN url_id ELSE coalesce(d.original, url_id) END,
                 d.original NULLS FIRST, d.version_at
    ) ORDER BY v.fetched_at
""")
_ONE = text(f"{_DOCUMENTS} AND p.url_id = :url")


def documents(engine: Engine, folder: Path, batch_id: int | None, duplicates: bool) -> Iterator[Document]:
    """In the order in which they were fetched, which is nearly that of their bytes on disk."""
    query = _OF_CORPUS if batch_id is None else _OF_BATCH
    return (_document(row, folder) for row in stream(engine, query, {"batch": batch_id, "duplicates": duplicates}))


def find_document(connection: Connection, folder: Path, url_id: str) -> Document | None:
    row = connection.execute(_ONE, {"url": url_id, "batch": None}).first()
    return _document(row, folder) if row else None


def _document(row: Row[Any], folder: Path) -> Document:
    return Document(
        id=short_id(row.url_id),
        url=row.url,
        host=host_of(row.url),
        status=row.status,
        fetched_at=row.fetched_at,
        title=row.title,
        description=row.description,
        published_at=row.published_at,
        language=row.language,
        canonical_url=row.canonical_url,
        content_hash=row.content_hash.hex(),
        depth=row.depth,
        batches=row.batches,
        duplicate_of=row.duplicate_of,
        _stored=_Stored(folder, Location(*row.text_at), Location(*row.body_at), row.size, row.charset),
    )
