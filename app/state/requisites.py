"""Owns `requisites`: the present state of each thing that pages need to be shown."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import Connection, text

from longline.core.reasons import Reason
from longline.core.requisites import NESTING_ROLES, Role
from longline.core.states import State
from longline.core.visit import Validators
from longline.state.db.engine import as_array, as_json
from longline.state.purges import Purge

_OF_IDS = "url_id = ANY(CAST(:ids AS uuid[]))"
_NESTING = f"ANY(CAST('{as_array(NESTING_ROLES)}' AS text[]))"
# Of a requisite as `r`. A purge of its URL or its host keeps it out, as it does a page.
IS_BARRED = """(EXISTS (SELECT FROM pages WHERE url_id = r.page_id AND reason = 'purged')
    OR EXISTS (SELECT FROM purges WHERE host_id = host_of(r.url_id) AND r.url_id BETWEEN first_id AND last_id))"""

_ROWS = "json_to_recordset(:rows) AS n(id uuid, page_id uuid, url text, role text, root uuid, state text, reason text)"
_ADD = text(f"""
    INSERT INTO requisites (url_id, page_id, url, role, root, state, reason)
    SELECT * FROM {_ROWS} ORDER BY id ON CONFLICT DO NOTHING
""")
# The lock keeps a row from being forgotten until its new use is committed, and holds up no update.
_HOLD = text(f"SELECT url_id FROM requisites WHERE {_OF_IDS} ORDER BY url_id FOR KEY SHARE")
# What was kept unread must come again, to be read in its new role.
_PROMOTE = text(f"""
    UPDATE requisites r SET role = n.role, checked_at = NULL, etag = NULL, last_modified = NULL FROM {_ROWS}
    WHERE r.url_id = n.id AND n.role = {_NESTING} AND NOT r.role = {_NESTING}
""")
_BROUGHT = text("""
    SELECT root, count(*) FROM requisites WHERE root = ANY(CAST(:ids AS uuid[])) AND found_at >= :since
      AND role <> 'robots' AND reason IS DISTINCT FROM 'too_many' GROUP BY root
""")
_LOCK = text(f"""
    SELECT url_id, root, state, version_at,
           (SELECT media_type FROM versions WHERE (url_id, fetched_at) = (r.url_id, r.version_at)), {IS_BARRED}
    FROM requisites r WHERE {_OF_IDS} ORDER BY url_id FOR NO KEY UPDATE
""")
_CHECKED = text("""
    UPDATE requisites r SET checked_at = now(), checked_by = :batch, detail = c.detail,
        state = coalesce(c.state, r.state), reason = CASE WHEN c.state IS NULL THEN r.reason ELSE c.reason END,
        status = CASE WHEN c.state IS NULL THEN r.status ELSE c.status END,
        etag = CASE WHEN c.state IS NULL THEN r.etag ELSE c.validators ->> 'etag' END,
        last_modified = CASE WHEN c.state IS NULL THEN r.last_modified ELSE c.validators ->> 'last_modified' END
    FROM json_to_recordset(:rows) AS c(id uuid, state text, reason text, detail text, status int, validators json)
    WHERE r.url_id = c.id
""")
_REFUSE = text("""
    UPDATE requisites r SET checked_at = now(), checked_by = :batch, state = c.state, reason = c.reason,
        detail = c.detail
    FROM json_to_recordset(:rows) AS c(id uuid, state text, reason text, detail text)
    WHERE r.url_id = c.id AND r.version_at IS NULL
""")
_FOLLOW_VERSIONS = text(f"""
    UPDATE requisites r SET (version_at, checked_at) = (
        SELECT max(fetched_at), CASE WHEN :then THEN max(fetched_at) ELSE r.checked_at END
        FROM versions WHERE url_id = r.url_id)
    WHERE {_OF_IDS}
""")
_FORGET_COPY = "etag = NULL, last_modified = NULL, checked_at = NULL"
_MARK_PURGED = f"""
    WITH marked AS (
        UPDATE requisites SET state = 'skipped', reason = 'purged', detail = 'it was erased on request', status = NULL,
            version_at = NULL, {_FORGET_COPY}
        WHERE {{0}}
    ) SELECT count(version_at) FROM requisites WHERE {{0}}
"""
_MARK_DAMAGED = text(f"""
    UPDATE requisites r SET state = 'failed', reason = 'damaged', {_FORGET_COPY},
        detail = 'verify found its records damaged or missing'
    FROM json_to_recordset(:rows) AS d(url_id uuid, fetched_at timestamptz)
    WHERE (r.url_id, r.version_at) = (d.url_id, d.fetched_at) RETURNING r.url_id, r.checked_by
""")
_FORGET = text(f"""
    SELECT FROM requisites WHERE {_OF_IDS} ORDER BY url_id FOR UPDATE;
    DELETE FROM requisites r WHERE {_OF_IDS} AND version_at IS NULL
      AND NOT EXISTS (SELECT FROM requisite_uses WHERE requisite_id = r.url_id)
""")
_ANY = text("SELECT EXISTS (SELECT FROM requisites)")
_OF_PAGES = text("SELECT url_id, url FROM requisites WHERE page_id = ANY(CAST(:ids AS uuid[]))")
_BY_ID = text(f"SELECT url_id, url FROM requisites WHERE {_OF_IDS}")


class NewRequisite(Struct, frozen=True):
    id: str
    page_id: str
    url: str
    role: Role
    root: str | None
    state: State = State.QUEUED
    reason: Reason | None = None


class StoredRequisite(NamedTuple):
    id: str
    root: str | None
    state: str
    version_at: datetime | None
    media_type: str | None
    barred: bool


class RequisiteCheck(Struct, frozen=True):
    """Without a state, the copy stands."""

    id: str
    state: State | None = None
    reason: Reason | None = None
    detail: str | None = None
    status: int | None = None
    validators: Validators = Validators()


def add(connection: Connection, wanted: Mapping[str, NewRequisite]) -> None:
    """By id. Those that exist keep their state."""
    missing = set(wanted)
    # The look comes first, as an insert would wait for whoever is storing that requisite.
    while missing := missing - set(connection.scalars(_HOLD, {"ids": as_array(missing)})):
        connection.execute(_ADD, {"rows": as_json([wanted[key] for key in missing])})
    if nesting := [one for one in wanted.values() if one.role in NESTING_ROLES]:
        connection.execute(_PROMOTE, {"rows": as_json(nesting)})


def count_brought(connection: Connection, pages: Collection[str], since: datetime) -> dict[str, int]:
    """How many new ones each page has brought."""
    return dict(connection.execute(_BROUGHT, {"ids": as_array(pages), "since": since}).all())


def lock(connection: Connection, ids: Collection[str]) -> dict[str, StoredRequisite]:
    return {row[0]: StoredRequisite(*row) for row in connection.execute(_LOCK, {"ids": as_array(ids)})}


def note_checks(connection: Connection, batch: int, checks: Sequence[RequisiteCheck]) -> None:
    connection.execute(_CHECKED, {"batch": batch, "rows": as_json(checks)})


def refuse(connection: Connection, batch: int, refusals: Sequence[RequisiteCheck]) -> None:
    """One that has been fetched keeps its state."""
    if refusals:
        connection.execute(_REFUSE, {"batch": batch, "rows": as_json(refusals)})


def follow_versions(connection: Connection, ids: Collection[str], *, checked_then: bool = False) -> None:
    """Each one's latest version becomes its present one."""
    connection.execute(_FOLLOW_VERSIONS, {"ids": as_array(ids), "then": checked_then})


def mark_purged(connection: Connection, purge: Purge, condition: str) -> int:
    """Counts those that had been fetched."""
    statement = text(_MARK_PURGED.format(f"{purge.covers('url_id')} AND {condition}"))
    return int(connection.scalar(statement, purge.parameters))


def mark_damaged(connection: Connection, versions: Sequence[Mapping[str, object]]) -> dict[str, int]:
    """Those whose present version is among these, each a `url_id` and `fetched_at`. Gives each one's last batch."""
    return dict(connection.execute(_MARK_DAMAGED, {"rows": as_json(versions)}).all())


def forget_unused(connection: Connection, ids: Collection[str]) -> None:
    """For those that were erased. One that a page has come to need meanwhile is fetched at that page's next visit."""
    connection.execute(_FORGET, {"ids": as_array(ids)})


def any_exist(connection: Connection) -> bool:
    return bool(connection.scalar(_ANY))


def with_urls_of(connection: Connection, pages: Collection[str]) -> dict[str, str]:
    """By id, the requisites that have one of these pages' URLs, in any spelling."""
    return dict(connection.execute(_OF_PAGES, {"ids": as_array(pages)}).all())


def urls_by_id(connection: Connection, ids: Collection[str]) -> dict[str, str]:
    return dict(connection.execute(_BY_ID, {"ids": as_array(ids)}).all())
