"""What a check finds. It is kept in a temporary table, as one lost disk can mean millions of rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Engine, Row, TextClause, text

from longline.state.bodies import has_body
from longline.state.db.engine import as_json

SHOWN = 1000  # of each list in a report
# The records that a version, as `v`, has to itself.
OWN_RECORDS = "ARRAY[v.record, v.text_record, v.dom_record, v.request_record]"
# Pages and requisites alike.
_STATE = "SELECT url_id, state, reason, version_at FROM"
PRESENT = f"({_STATE} pages UNION ALL {_STATE} requisites)"


@dataclass(frozen=True, kw_only=True)
class Fault:
    kind: str
    detail: str
    file: str | None = None
    offset: int | None = None
    url: str | None = None
    fetched_at: datetime | None = None


class FaultRow(NamedTuple):
    kind: str
    detail: str
    file_id: int | None = None
    file: str | None = None
    start: int | None = None
    record: str | None = None  # whose bytes cannot be trusted
    url_id: str | None = None
    fetched_at: datetime | None = None


# `bad_records` has every record to write off, including those of a file that is reported once as missing or short.
_CREATE = text("""
    CREATE TEMPORARY TABLE found (
        kind text, detail text, file_id integer, file text, start bigint, record uuid, url_id uuid,
        fetched_at timestamptz, number bigint GENERATED ALWAYS AS IDENTITY
    );
    CREATE TEMPORARY TABLE bad_records (id uuid PRIMARY KEY);
    CREATE TEMPORARY TABLE damaged_versions (url_id uuid, fetched_at timestamptz, UNIQUE (url_id, fetched_at))
""")
_NOTE = text("""
    WITH noted AS (
        INSERT INTO found SELECT kind, detail, file_id, file, start, record, url_id, fetched_at
        FROM json_populate_recordset(CAST(NULL AS found), :rows) RETURNING record
    )
    INSERT INTO bad_records SELECT record FROM noted WHERE record IS NOT NULL ON CONFLICT DO NOTHING
""")
_ANY_BAD = text("SELECT EXISTS (SELECT FROM bad_records)")
_DAMAGED_BY_ROWS = text("""
    INSERT INTO damaged_versions SELECT DISTINCT url_id, fetched_at FROM found WHERE url_id IS NOT NULL
    ON CONFLICT DO NOTHING
""")
# No index leads from a record to its version, so this reads all versions, once, and only if there is damage.
_DAMAGED_BY_RECORDS = text(f"""
    ANALYZE bad_records;
    WITH users AS (
        SELECT b.id, v.url_id, v.fetched_at, true AS own
        FROM versions v, unnest({OWN_RECORDS}) AS r(id) JOIN bad_records b USING (id)
        UNION ALL
        SELECT b.id, v.url_id, v.fetched_at, false
        FROM bad_records b JOIN bodies y ON y.record = b.id JOIN versions v ON {has_body("v", "y.content_hash")}
    ), named AS (
        UPDATE found f SET url_id = u.url_id, fetched_at = u.fetched_at FROM users u WHERE u.id = f.record AND u.own
    )
    INSERT INTO damaged_versions SELECT DISTINCT url_id, fetched_at FROM users ON CONFLICT DO NOTHING
""")
_COUNTS = text("SELECT kind, count(*) AS total FROM found GROUP BY 1 ORDER BY 1")
_FIRST = text(f"""
    SELECT kind, detail, file, start AS offset, fetched_at, coalesce(
        (SELECT url FROM urls WHERE id = f.url_id), (SELECT url FROM requisites WHERE url_id = f.url_id)) AS url
    FROM found f ORDER BY number LIMIT {SHOWN}
""")
_PAGES = text(f"""
    SELECT count(DISTINCT url_id) FROM damaged_versions h JOIN {PRESENT} p USING (url_id)
    WHERE h.fetched_at IS NULL OR h.fetched_at = p.version_at
""")


class FaultLog:
    """One connection, on which each statement is a transaction: no snapshot lasts long enough to hinder a crawl."""

    def __init__(self, connection: Connection) -> None:
        self.engine = connection.engine
        self._connection = connection

    def rows(self, statement: TextClause, **values: Any) -> Sequence[Row[Any]]:
        with self._connection.begin():
            result = self._connection.execute(statement, values)
            return result.all() if result.returns_rows else []

    def run(self, operation: Callable[[Connection], None]) -> None:
        with self._connection.begin():
            operation(self._connection)

    def value(self, statement: TextClause, **values: Any) -> Any:
        rows = self.rows(statement, **values)
        return rows[0][0] if rows else None

    def note(self, findings: Sequence[FaultRow]) -> None:
        if findings:
            self.rows(_NOTE, rows=as_json([finding._asdict() for finding in findings]))

    def find_damaged_versions(self) -> int:
        """Says how many pages have their present version among them."""
        self.rows(_DAMAGED_BY_ROWS)
        if self.value(_ANY_BAD):
            self.rows(_DAMAGED_BY_RECORDS)
        return int(self.value(_PAGES))

    def counts(self) -> dict[str, int]:
        return {row.kind: row.total for row in self.rows(_COUNTS)}

    def first_faults(self) -> list[Fault]:
        return [Fault(**row._mapping) for row in self.rows(_FIRST)]


@contextmanager
def open_fault_log(engine: Engine) -> Iterator[FaultLog]:
    with engine.connect() as connection:
        try:
            log = FaultLog(connection)
            log.rows(_CREATE)
            yield log
        finally:
            connection.invalidate()  # and with it the tables
