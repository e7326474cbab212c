"""Reads published tables as a user would, and holds them against the corpus."""

import io
import json
import tempfile
from collections import Counter
from datetime import datetime
from pathlib import Path

import pyarrow.parquet
from pipeline.archive import query, servers_of
from warcio import ArchiveIterator

from longline.core.urls.keys import url_id
from longline.query.graph.edges import edges

TABLES = ("documents", "captures", "links", "aliases")


def rows_in(data):
    return pyarrow.parquet.ParquetFile(io.BytesIO(data)).read().to_pylist()


def read_tables(read):
    """`read` gives the bytes at a path."""
    current = json.loads(read("current.json"))
    return {table: [row for path in current[table] for row in rows_in(read(path))] for table in TABLES}


def tables_in(folder):
    return read_tables(lambda path: (folder / path).read_bytes())


def listed(folder, *tables):
    current = json.loads((folder / "current.json").read_text())
    return [path for table in tables or TABLES for path in current[table]]


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def holds(files, text):
    """Whether the first word of the text is in any row of these files."""
    return any(text.split()[0] in str(rows_in(data)) for data in files if data.startswith(b"PAR1"))


def record_at(warc_file, row, prefix):
    """The one record in exactly those bytes, with its decoded payload."""
    start, length = row[f"{prefix}_record_offset"], row[f"{prefix}_record_length"]
    member = warc_file(row[f"{prefix}_filename"])[start : start + length]
    records = ArchiveIterator(io.BytesIO(member), check_digests="raise")
    ((record, payload),) = ((record, record.content_stream().read()) for record in records)
    assert records.get_record_length() == length
    return record, payload


def assert_in_step(crawler, tables, warc_file=None):
    servers = servers_of(crawler)
    with tempfile.TemporaryDirectory() as folder:
        crawler.export(path := Path(folder, "export.parquet"))
        exported = pyarrow.parquet.read_table(path).drop_columns("pagerank").to_pylist()
    by_url = sorted(tables["documents"], key=lambda row: row["url"])
    assert by_url == [row | {"url_id": url_id(row["url"])} for row in sorted(exported, key=lambda row: row["url"])]

    links = Counter((row["source_id"], row["target_id"], row["nofollow"]) for row in tables["links"])
    assert links == Counter((url_id(one.source), url_id(one.target), one.nofollow) for one in edges(servers.engine))
    assert all((url_id(row["source"]), url_id(row["target"])) == tuple(row.values())[:2] for row in tables["links"])

    aliases = """SELECT replace(url_id::text, '-', ''), replace(coalesce(original, location)::text, '-', ''), state
                 FROM pages WHERE state IN ('duplicate', 'redirected')"""
    assert sorted(tuple(row.values()) for row in tables["aliases"]) == sorted(query(crawler, aliases))

    captures = """SELECT replace(url_id::text, '-', ''), fetched_at FROM (
                      SELECT url_id, fetched_at, record FROM versions
                      UNION ALL SELECT url_id, fetched_at, record FROM confirmations WHERE version_at IS NOT NULL
                  ) c JOIN records ON id = record"""
    found, kept = [(row["url_id"], row["fetch_time"]) for row in tables["captures"]], query(crawler, captures)
    assert sorted(found) == sorted(kept), set(found) ^ set(kept)
    warc_file = warc_file or (lambda name: (servers.settings().storage.folder / name).read_bytes())
    for row in tables["captures"]:
        (own, _), (body, _) = record_at(warc_file, row, "warc"), record_at(warc_file, row, "body")
        assert (own.rec_type, own.rec_headers["WARC-Target-URI"]) == (row["warc_type"], row["url"])
        assert datetime.fromisoformat(own.rec_headers["WARC-Date"]) == row["fetch_time"]
        assert int(own.http_headers.get_statuscode()) == row["fetch_status"]
        assert (body.rec_type, body.rec_headers["WARC-Payload-Digest"]) == ("response", f"sha1:{row['content_digest']}")
        assert row["content_mime_type"] == (body.http_headers.get_header("Content-Type", "").partition(";")[0] or None)
