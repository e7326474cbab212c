"""Owns `host_sessions`: each host's cookies and credentials. The holder of a host's lease reads and saves them."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, text

from longline.core.settings.host_access import NO_ACCESS, HostAccess
from longline.core.urls.keys import host_id
from longline.state.db.engine import as_array, as_json

_LOCK = text("""
    INSERT INTO host_sessions AS s (host_id) VALUES (:host) ON CONFLICT (host_id) DO UPDATE SET edition = s.edition
    RETURNING access, state
""")
_CHANGE = text("""
    UPDATE host_sessions SET edition = edition + 1, access = :access, state = :state, trouble = NULL
    WHERE host_id = :host RETURNING edition
""")
_OUTDATE = text("""
    INSERT INTO host_sessions (host_id, changed_at) VALUES (:host, now())
    ON CONFLICT (host_id) DO UPDATE SET changed_at = now()
""")
# Only while the lease is still the visit's, and no user has changed the credentials since it began.
_SAVE = text("""
    INSERT INTO host_sessions AS s (host_id, edition, state, trouble)
    SELECT r.host, r.edition, r.state, r.trouble
    FROM json_to_recordset(:sessions) AS r(token uuid, host bigint, edition int, state text, trouble text)
    WHERE (SELECT lease FROM hosts WHERE id = r.host) = r.token ORDER BY 1
    ON CONFLICT (host_id) DO UPDATE SET state = excluded.state, trouble = excluded.trouble
    WHERE s.edition = excluded.edition RETURNING host_id
""")
_STATE = text("SELECT state FROM host_sessions WHERE host_id = :host")
_GIVEN = text("""
    SELECT h.name, s.access, s.trouble FROM host_sessions s JOIN hosts h ON h.id = s.host_id
    WHERE s.access IS NOT NULL AND (CAST(:host AS bigint) IS NULL OR s.host_id = :host)
      AND (CAST(:batch AS int) IS NULL OR EXISTS (SELECT FROM lanes WHERE host_id = h.id AND batch_id = :batch))
    ORDER BY 1
""")
_LOGOUT_LINKS = text("""
    SELECT url_id FROM members WHERE url_id = ANY(CAST(:ids AS uuid[])) AND reason = 'logout' AND NOT reached
""")


class SavedSession(Struct, frozen=True):
    token: str
    host: int
    edition: int
    state: str
    trouble: str | None


class GivenAccess(NamedTuple):
    host: str
    access: HostAccess
    trouble: str | None  # why its login fails


def lock(connection: Connection, host: str) -> tuple[HostAccess, str | None]:
    """Its credentials, and the state of its session."""
    access, state = connection.execute(_LOCK, {"host": host_id(host)}).one()
    return _read(access), state


def change(connection: Connection, host: str, access: HostAccess, state: str) -> int:
    """For a row that the caller has locked. Gives its new edition."""
    values = {"host": host_id(host), "access": as_json(access) if access else None, "state": state}
    return int(connection.execute(_CHANGE, values).scalar_one())


def outdate_pages(connection: Connection, host: str) -> None:
    """What has been fetched of the host so far is neither fresh enough for a batch, nor asked for with conditions."""
    connection.execute(_OUTDATE, {"host": host_id(host)})


def save(connection: Connection, sessions: Sequence[SavedSession]) -> set[int]:
    """Before the leases are released. Gives the hosts whose sessions were void."""
    saved = connection.scalars(_SAVE, {"sessions": as_json(sessions)}).all() if sessions else []
    return {session.host for session in sessions} - set(saved)


def state_of(connection: Connection, host: str) -> str | None:
    state: str | None = connection.scalar(_STATE, {"host": host_id(host)})
    return state


def given_access(connection: Connection, host: str | None = None, batch: int | None = None) -> list[GivenAccess]:
    """Of one host, of a batch's hosts, or of all that have credentials."""
    rows = connection.execute(_GIVEN, {"host": host and host_id(host), "batch": batch})
    return [GivenAccess(name, _read(access), trouble) for name, access, trouble in rows]


def logout_links_among(connection: Connection, ids: Sequence[str]) -> set[str]:
    """Those that any batch has found to end a session."""
    return set(connection.scalars(_LOGOUT_LINKS, {"ids": as_array(ids)}))


def _read(access: str | None) -> HostAccess:
    return msgspec.json.decode(access, type=HostAccess) if access else NO_ACCESS
