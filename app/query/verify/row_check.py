"""Finds rows that name something which is not there. Each statement sees one snapshot of a range of keys."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import text

from longline.query.verify.faults import OWN_RECORDS, FaultLog, FaultRow

_CHUNK = 5000


def _lacks(record: str) -> str:
    return f"{record} IS NOT NULL AND (SELECT true FROM records WHERE id = {record}) IS NULL"


_NOT_WRITTEN_OFF = "NOT EXISTS (SELECT FROM losses WHERE (url_id, fetched_at) = (t.url_id, t.fetched_at))"
_OF_VERSION = "NULL, t.url_id, t.fetched_at"
_HAS_NO_ROW = "(SELECT true FROM bodies WHERE content_hash = t.content_hash) IS NULL"
_NO_BODY = "body_without_record", "the response that holds a body is in no file", "t.record, NULL, NULL"
# For each table and its key: a kind, its detail, the record, URL and version concerned, and the condition on a row `t`.
_CHECKS = {
    ("pages", "url_id"): [
        (
            "page_without_version",
            "its present version is not in the database",
            "NULL, t.url_id, NULL",
            """(t.version_at IS NOT NULL OR t.state IN ('stored', 'duplicate'))
               AND (SELECT true FROM versions WHERE (url_id, fetched_at) = (t.url_id, t.version_at)) IS NULL""",
        ),
        (
            "page_without_links",
            "the list that it shares its links with is not in the database",
            "NULL, t.url_id, NULL",
            """t.state IN ('stored', 'duplicate') AND EXISTS (
               SELECT FROM unnest(ARRAY[link_list_of(t.links), link_list_of(t.nofollow)]) AS list WHERE list IS NOT NULL
                 AND (SELECT true FROM link_lists WHERE (host_id, number) = (host_of(t.url_id), list)) IS NULL)""",
        ),
    ],
    ("requisites", "url_id"): [
        (
            "page_without_version",
            "its present version is not in the database",
            "NULL, t.url_id, t.version_at",
            """t.state = 'stored'
               AND (SELECT true FROM versions WHERE (url_id, fetched_at) = (t.url_id, t.version_at)) IS NULL""",
        )
    ],
    ("versions", "url_id"): [
        (
            "version_without_record",
            "its request, its response, its text or its DOM is in no file",
            _OF_VERSION,
            f"""EXISTS (SELECT FROM (SELECT t.*) v, unnest({OWN_RECORDS}) AS own WHERE {_lacks("own")})
                AND {_NOT_WRITTEN_OFF}""",
        ),
        (
            "revisit_without_body",
            "no record holds its body",
            _OF_VERSION,
            f"t.content_hash IS NOT NULL AND t.payload_digest IS NULL AND {_HAS_NO_ROW} AND {_NOT_WRITTEN_OFF}",
        ),
        (*_NO_BODY, f"t.payload_digest IS NOT NULL AND {_lacks('t.record')} AND {_HAS_NO_ROW}"),
        (
            "stored_twice",
            "its page has another present version",
            _OF_VERSION,
            """t.superseded_at IS NULL
               AND (SELECT version_at <> t.fetched_at FROM pages WHERE url_id = t.url_id)""",
        ),
    ],
    ("bodies", "content_hash"): [(*_NO_BODY, _lacks("t.record"))],
    ("confirmations", "url_id"): [
        (
            "confirmation_without_record",
            "the record of a 304 is in no file",
            "t.record, NULL, NULL",
            _lacks("t.record"),
        ),
        (
            "confirmation_without_record",
            "the request of a 304 is in no file",
            "t.request_record, NULL, NULL",
            _lacks("t.request_record"),
        ),
    ],
    ("records", "id"): [
        (
            "record_without_file",
            "its file is not in the database",
            "t.id, NULL, NULL",
            """NOT EXISTS (SELECT FROM warc_files f
                           WHERE f.id = t.file_id AND NOT replaced AND f.length >= t.start + t.length)""",
        )
    ],
}


def check_rows(log: FaultLog) -> Iterator[str]:
    """Yields the name of the table at hand after each range."""
    for (table, key), checks in _CHECKS.items():
        for condition, bounds in _ranges(log, table, key):
            for kind, detail, about, fault in checks:
                rows = log.rows(text(f"SELECT {about} FROM {table} t WHERE {condition} AND ({fault})"), **bounds)
                log.note([FaultRow(kind, detail, None, None, None, *row) for row in rows])
            yield table


def _ranges(log: FaultLog, table: str, key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    after = None
    while True:
        lower = "true" if after is None else f"t.{key} > :after"
        last = log.value(
            text(f"SELECT {key} FROM {table} t WHERE {lower} ORDER BY 1 OFFSET {_CHUNK} LIMIT 1"), after=after
        )
        yield lower if last is None else f"{lower} AND t.{key} <= :last", {"after": after, "last": last}
        if last is None:
            return
        after = last
