"""Writes documents straight into a corpus, with their text in a real WARC file."""

import os
import shutil
from contextlib import closing
from datetime import UTC, datetime

from sqlalchemy import text

from longline.core.urls.keys import url_id
from longline.query.search.clauses import AllOf, Between
from longline.query.search.engine import TEXT, TITLE
from longline.query.search.indexer import Indexer
from longline.state.warc.folder_writer import WarcWriter
from longline.state.warc.record_format import new_id, text_record

_STORE = text("""
    INSERT INTO urls VALUES (:id, :url) ON CONFLICT DO NOTHING;
    INSERT INTO bodies VALUES (:hash, :record, :at, :url, '');
    INSERT INTO versions (
        url_id, fetched_at, record, text_record, status, seconds, url, content_hash, text_hash, title, language, notes)
    VALUES (:id, :at, :record, :record, 200, 0, :url, :hash, :hash, :title, :language, '{}');
    INSERT INTO pages (url_id, checked_at, version_at, attempts, state) VALUES (:id, now(), :at, 1, 'stored')
    ON CONFLICT (url_id) DO UPDATE SET version_at = :at, state = 'stored';
    INSERT INTO batches (name, scope, include, exclude, priority) VALUES (:batch, 'host', '{}', '{}', 0)
    ON CONFLICT DO NOTHING;
    INSERT INTO members (url_id, batch_id, depth, reached, state)
    SELECT :id, id, 0, true, 'stored' FROM batches WHERE name = :batch ON CONFLICT DO NOTHING
""")


def url(name):
    return name if "://" in name else f"http://a.test/{name}"


class Tantivy:
    """What the tests need to know of an engine."""

    def __init__(self):
        self.settings = {}  # that make a `Crawler` use it

    def clear(self, shelf):
        shutil.rmtree(shelf.folder.parent / "search", ignore_errors=True)

    def holds(self, shelf, word):
        """Whether the index's files have this word, be its page live or not."""
        with closing(shelf.indexer().engine.open()) as index:
            return any(index.frequencies([(TITLE, word), (TEXT, word)]))


class OpenSearch(Tantivy):
    def __init__(self, server):
        self.server, self.settings = server, {"search_url": server.url}

    def clear(self, shelf):
        super().clear(shelf)
        self.server.ask("DELETE", f"/{self.alias(shelf)}-*")

    def holds(self, shelf, word):
        return super().holds(shelf, word) or bool(self.server.files_with(word, self.indexes(shelf)))

    def alias(self, shelf):
        return "longline-" + shelf.sql("SELECT left(CAST(id AS text), 8) FROM corpus")[0][0]

    def indexes(self, shelf):
        """Their uuids."""
        found = self.server.ask("GET", f"/{self.alias(shelf)}-*/_settings")
        return [index["settings"]["index"]["uuid"] for index in found.values()]


class Shelf:
    def __init__(self, crawler, search_engine):
        self.crawler, self.search_engine = crawler, search_engine
        self.servers = crawler._open(create=True)
        self.engine, self.storage = self.servers.engine, self.servers.settings().storage
        self.folder = self.storage.folder
        self.writer = WarcWriter(self.engine)

    def put(self, pages, *, language="en", batch="all", headings=None):
        """`pages` gives each name a text, or a title and a text."""
        with self.engine.begin() as connection:
            records = []
            for name, content in pages.items():
                title, body = (None, content) if isinstance(content, str) else content
                at = datetime.now(UTC)
                records.append(text_record(url(name), at, new_id(), body, headings))
                page = {"id": url_id(url(name)), "url": url(name), "title": title, "language": language, "at": at}
                connection.execute(_STORE, page | {"record": records[-1].id, "hash": os.urandom(32), "batch": batch})
            self.writer.append(connection, self.folder, records, 10**9)

    def flip(self, name):
        """Damages the page's present text, or mends it again."""
        [(file, position)] = self.sql(
            """SELECT name, start + r.length / 2 FROM versions v JOIN records r ON r.id = text_record
               JOIN warc_files f ON f.id = file_id WHERE url = :url ORDER BY fetched_at DESC LIMIT 1""",
            url=url(name),
        )
        data = bytearray((self.folder / file).read_bytes())
        data[position] ^= 0x10
        (self.folder / file).write_bytes(data)

    def remove(self, name):
        self.sql("UPDATE pages SET state = 'gone' WHERE url_id = :id", id=url_id(url(name)))

    def find(self, query, **options):
        """The names of the hits, best first."""
        return [hit.url.removeprefix(url("")) for hit in self.crawler.search(query, **{"limit": 1000} | options)]

    def indexer(self, **options):
        return Indexer(self.engine, self.servers.settings(), **options)

    def indexed(self):
        """How many live entries the index has as it stands, or None if there is none."""
        if index := self.indexer().engine.open():
            with closing(index):
                return index.search(AllOf(filters=(Between("0" * 32, "f" * 32),)), 1)[0]
        return None

    def holds(self, word):
        return self.search_engine.holds(self, word)

    def mark_similar(self, first, *others):
        for name in others:
            ids = {"id": url_id(url(name)), "first": url_id(url(first))}
            self.sql("UPDATE pages SET similar_to = :first WHERE url_id = :id", **ids)

    def sql(self, statement, **parameters):
        with self.engine.begin() as connection:
            result = connection.execute(text(statement), parameters)
            return result.all() if result.returns_rows else None

    def count(self, rows):
        return self.sql(f"SELECT count(*) FROM {rows}")[0][0]
