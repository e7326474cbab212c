"""Owns `requisite_uses`: who needs each requisite, and until when. One that nobody needs any more is erased."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import Connection, text

from longline.core.fetch_results import CUTS
from longline.core.requisites import MOST_LEVELS, Role
from longline.state.db.engine import as_array, as_json
from longline.state.purges import Purge
from longline.state.requisites import IS_BARRED

_USES = "json_to_recordset(:uses) AS n(user_id uuid, requisite_id uuid, nested bool, place int, since timestamptz)"
_ADD = text(f"""
    INSERT INTO requisite_uses AS u SELECT * FROM {_USES} ORDER BY 1, 2
    ON CONFLICT (user_id, requisite_id) DO UPDATE SET
        place = excluded.place, until = NULL, since = least(u.since, excluded.since)
    WHERE u.until IS NOT NULL OR u.place <> excluded.place OR u.since > excluded.since
""")
_END_OTHERS = text(f"""
    UPDATE requisite_uses u SET until = e.at FROM json_to_recordset(:users) AS e(id uuid, at timestamptz)
    WHERE u.user_id = e.id AND u.until IS NULL
      AND (u.user_id, u.requisite_id) NOT IN (SELECT user_id, requisite_id FROM {_USES})
""")
# A batch that takes the URL as a page need not ask for it twice. With a limit, it might never get that far.
# The page will do only if it is whole, has the spelling that a replay asks for, and is read for all that it loads.
_TAKEN_AS_PAGE = f"""r.role NOT IN ('style', 'module', 'manifest') AND EXISTS (
    SELECT FROM members m WHERE (m.url_id, m.batch_id) = (r.page_id, :batch)
      AND ((m.state = 'queued' AND :unlimited) OR (m.state IN ('stored', 'duplicate') AND EXISTS (
        SELECT FROM pages p JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at)
        WHERE p.url_id = r.page_id AND v.url = r.url
          AND (v.notes && '{as_array(CUTS.values())}') IS NOT TRUE))))"""
_DUE = text(f"""
    WITH RECURSIVE needed AS (
        SELECT id, level, renew FROM json_to_recordset(:users) AS s(id uuid, level int, renew bool)
        UNION SELECT u.requisite_id, n.level + 1, n.renew FROM needed n, LATERAL (
            SELECT requisite_id FROM requisite_uses WHERE user_id = n.id AND until IS NULL AND place < :most OFFSET 0) u
        WHERE n.level < {MOST_LEVELS}
    )
    SELECT r.url_id, r.url, r.role, n.level
    FROM (SELECT id, min(level) AS level, bool_or(renew) AS renew FROM needed GROUP BY id) n,
         LATERAL (SELECT * FROM requisites WHERE url_id = n.id OFFSET 0) r
    WHERE (r.checked_at IS NULL OR (r.version_at IS NULL AND r.checked_by <> :batch)
           OR (r.checked_at < :since AND (n.renew OR r.state NOT IN ('stored', 'redirected'))))
      AND NOT EXISTS (SELECT FROM frontier WHERE (url_id, batch_id) = (r.url_id, :batch))
      AND NOT {IS_BARRED} AND (r.version_at IS NOT NULL OR NOT ({_TAKEN_AS_PAGE}))
    ORDER BY n.level, r.found_at, r.url
""")
_WANTED_AS_PAGES = text("""
    SELECT url_id FROM requisites r WHERE page_id = ANY(CAST(:ids AS uuid[])) AND checked_at IS NULL
      AND EXISTS (SELECT FROM requisite_uses WHERE requisite_id = r.url_id AND until IS NULL AND place < :most)
""")
_DROP = "UPDATE requisite_uses SET until = '-infinity' WHERE {} AND until IS DISTINCT FROM '-infinity'"
_EXPIRED = "until <= coalesce(CAST(:cutoff AS timestamptz), '-infinity')"
_TAKE_EXPIRED = text(f"""
    DELETE FROM requisite_uses WHERE (user_id, requisite_id) IN (
        SELECT user_id, requisite_id FROM requisite_uses WHERE {_EXPIRED} LIMIT 5000) AND {_EXPIRED}
    RETURNING requisite_id
""")


def batch_as_user_sql(batch: str) -> str:
    return f"CAST(lpad(to_hex(CAST({batch} AS int)), 32, '0') AS uuid)"


def is_needed(requisite: str, counts: str = "true") -> str:
    """As SQL: whether a page or a batch leads to it, by uses, as `u`, that count. Sheets may import one another."""
    return f"""EXISTS (
        WITH RECURSIVE users AS (
            SELECT {requisite} AS id, true AS nested
            UNION SELECT u.user_id, u.nested FROM users, LATERAL (
                SELECT * FROM requisite_uses u WHERE u.requisite_id = users.id AND {counts} OFFSET 0) u
            WHERE users.nested
        ) SELECT FROM users WHERE NOT nested)"""


def needed_by(users: str, counts: str = "true") -> str:
    """As SQL: the ids of all that the users in a query lead to, by uses, as `u`, that count."""
    return f"""
        WITH RECURSIVE needed AS (
            SELECT u.requisite_id AS id FROM requisite_uses u WHERE u.user_id IN ({users}) AND {counts}
            UNION SELECT u.requisite_id FROM needed JOIN requisite_uses u ON u.user_id = needed.id WHERE {counts}
        ) SELECT id FROM needed"""


_UNNEEDED = text(f"""
    SELECT one FROM unnest(CAST(:ids AS uuid[])) AS one WHERE NOT {is_needed("one", f"({_EXPIRED}) IS NOT TRUE")}
    ORDER BY one
""")
# The batch's pages, and the batch itself.
USERS_IN_BATCH = f"""
    SELECT url_id FROM members WHERE batch_id + 0 = :batch AND reached UNION ALL SELECT {batch_as_user_sql(":batch")}
"""
# Of a page as `p` and its present version as `v`. Every archived page needs at least its robots.txt.
IS_ARCHIVED = """(v.request_record IS NOT NULL
    AND (SELECT true FROM requisite_uses WHERE user_id = p.url_id AND until IS NULL LIMIT 1) IS NOT NULL)"""
_UNARCHIVED = text(f"""
    SELECT url_id FROM members m JOIN pages p USING (url_id) JOIN versions v USING (url_id)
    WHERE m.batch_id + 0 = :batch AND m.reached AND p.state IN ('stored', 'duplicate') AND v.fetched_at = p.version_at
      AND NOT {IS_ARCHIVED}
""")
# A server that says a file is not there is believed until the page's next visit.
_MISSING = text(f"""
    SELECT url_id FROM requisites WHERE state NOT IN ('stored', 'redirected') AND coalesce(status, 0) NOT IN (404, 410)
      AND url_id IN ({needed_by(USERS_IN_BATCH, "u.until IS NULL AND u.place < :most")})
""")


class Use(Struct, frozen=True):
    user_id: str
    requisite_id: str
    nested: bool
    place: int
    since: datetime


class User(Struct, frozen=True):
    id: str
    level: int  # 0 for a page
    renew: bool  # it was asked for again, and so are its requisites


class DueRequisite(NamedTuple):
    id: str
    url: str
    role: Role
    level: int


def add(connection: Connection, uses: Sequence[Use]) -> None:
    if uses:
        connection.execute(_ADD, {"uses": as_json(uses)})


def end_others(connection: Connection, users: Mapping[str, datetime], uses: Sequence[Use]) -> None:
    """From its time on, each user has only these uses."""
    if ended := [{"id": user, "at": at} for user, at in users.items()]:
        connection.execute(_END_OTHERS, {"users": as_json(ended), "uses": as_json(uses)})


def due(
    connection: Connection, batch: int, users: Sequence[User], since: datetime, most: int, *, unlimited: bool
) -> list[DueRequisite]:
    """What the users are or lead to that has not been checked `since`, and is not in the batch's frontier."""
    choice = {"batch": batch, "users": as_json(users), "since": since, "most": most, "unlimited": unlimited}
    return [DueRequisite(key, url, Role(role), level) for key, url, role, level in connection.execute(_DUE, choice)]


def left_to_pages(connection: Connection, pages: Collection[str], most: int) -> Sequence[str]:
    """The requisites that were not fetched, perhaps because these pages have their URLs."""
    return connection.scalars(_WANTED_AS_PAGES, {"ids": as_array(pages), "most": most}).all()


def unarchived_pages(connection: Connection, batch: int) -> Sequence[str]:
    return connection.scalars(_UNARCHIVED, {"batch": batch}).all()


def missing(connection: Connection, batch: int, most: int) -> Sequence[str]:
    """The requisites of a batch that were refused or have failed."""
    return connection.scalars(_MISSING, {"batch": batch, "most": most}).all()


def drop_purged(connection: Connection, purge: Purge, condition: str) -> None:
    connection.execute(text(_DROP.format(f"{purge.covers('user_id')} AND {condition}")), purge.parameters)


def drop_of(connection: Connection, users: str, parameters: Mapping[str, object]) -> None:
    """`users` is a query."""
    connection.execute(text(_DROP.format(f"user_id IN ({users})")), parameters)


def take_expired(connection: Connection, cutoff: datetime | None) -> list[str] | None:
    """Removes some of the uses that were dropped or had ended by then, and gives the requisites left without any.

    None if there was no such use.
    """
    if not (ids := set(connection.scalars(_TAKE_EXPIRED, {"cutoff": cutoff}))):
        return None
    return list(connection.scalars(_UNNEEDED, {"ids": as_array(ids), "cutoff": cutoff}))
