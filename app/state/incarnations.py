"""Owns `incarnations`: the servers on which the corpus has lived.

A promoted standby or a restored dump may lack commits on which workers, Redis and readers have already acted. The
first session to meet such a server notes it, before any session does anything else there.
"""

import logging
from typing import cast

from psycopg2 import errors
from sqlalchemy import Connection, Engine, event, text

from longline.state.db.sessions import SCHEMA, Session

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())

_SKIPPED_IDS = 10_000
_MICROSECONDS = "CAST(extract(epoch FROM began_at) * 1e6 AS bigint)"
_TABLE_ID = "CAST(CAST(CAST('corpus' AS regclass) AS oid) AS bigint)"
_FIND = f"""
    SELECT {_MICROSECONDS} FROM incarnations
    WHERE (system_id, timeline, table_id) = (%(system)s, %(number)s, {_TABLE_ID})
"""
_BEGIN = f"""
    INSERT INTO incarnations (system_id, timeline, table_id, head, promoted, longest_deadline)
    SELECT %(system)s, %(number)s, {_TABLE_ID}, (SELECT head FROM change_positions),
           EXISTS (SELECT FROM incarnations WHERE (system_id, table_id) = (%(system)s, {_TABLE_ID})),
           (SELECT max(CAST(settings ->> 'fetch_deadline' AS float8)) FROM batches)
    ON CONFLICT DO NOTHING RETURNING promoted
"""
# Running processes may still hold the id of a lost batch or WARC file, which must not come to mean another.
_SKIP_IDS = f"""
    SELECT count(nextval(oid)) FROM (
        SELECT seqrelid AS oid FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid
        WHERE relnamespace = to_regnamespace('{SCHEMA}') AND has_sequence_privilege(seqrelid, 'USAGE') OFFSET 0
    ) sequences, generate_series(1, {_SKIPPED_IDS})
"""

LAST_PROMOTION = "(SELECT max(began_at) FROM incarnations WHERE promoted)"
# By when every lease has run out that an earlier primary gave. It takes `gap_parameters`.
LOST_LEASES_END = """(
    SELECT max(began_at + make_interval(secs => greatest(longest_deadline, :fetch_deadline) + :lease_seconds))
    FROM incarnations WHERE promoted)"""
# Of `:position` in the change feed. Positions keep up with the clock, so a new incarnation leaps over the lost ones.
IS_LOST = f"EXISTS (SELECT FROM incarnations WHERE :position > head AND :position <= {_MICROSECONDS})"


def follow_incarnations(engine: Engine) -> None:
    """For an engine whose schema is up to date. No session outlives its server, so each is asked only once."""
    event.listen(engine, "checkout", _identify)


def incarnation_of(connection: Connection) -> int:
    """What was learnt from the database under another number may be untrue."""
    return cast(Session, connection.connection.dbapi_connection).incarnation or 0


def is_lost(connection: Connection, position: int) -> bool:
    return bool(connection.scalar(text(f"SELECT {IS_LOST}"), {"position": position}))


def _identify(session: Session, _record: object, _proxy: object) -> None:
    if session.incarnation is not None:
        return
    if session.timeline is None:  # its standby may have been promoted since
        session.read_timeline()
    if session.timeline is None:
        return
    server = session.timeline._asdict()
    try:
        with session, session.cursor() as cursor:
            cursor.execute(_FIND, server)
            if not cursor.rowcount:
                cursor.execute(_BEGIN, server)
                if cursor.fetchone() == (True,):
                    cursor.execute(_SKIP_IDS)
                    log.warning("PostgreSQL has a new primary: visits wait until the old one's leases have run out")
                cursor.execute(_FIND, server)
            [(number,)] = cursor.fetchall()
        session.incarnation = number
    except (errors.InsufficientPrivilege, errors.ReadOnlySqlTransaction):
        pass  # whoever can write will note it
