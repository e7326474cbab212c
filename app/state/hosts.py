"""Owns `hosts`: each host's lease, its gap and its failures."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, text

from longline.core.reasons import Reason
from longline.core.settings.model import Settings
from longline.core.urls.domains import domain_id, without_www
from longline.core.urls.keys import host_id
from longline.core.urls.resolve import host_of, is_ip_literal
from longline.core.visit import LeasedHost
from longline.state.batches import batch_filter
from longline.state.db.engine import as_array, as_json
from longline.state.host_gaps import HOST_HELD_UNTIL, chosen_gap, gap_parameters, host_ready_at

# The arms of a CASE that name its state while failures, Retry-After or a wall hold it back, and the cause in words.
WHEN_HELD_BACK = f"""WHEN {HOST_HELD_UNTIL} > now() + interval '1 minute' THEN 'parked'
                     WHEN {HOST_HELD_UNTIL} > now() THEN 'backing_off'"""
HOST_TROUBLE = "coalesce('wall: ' || h.wall, concat_ws(': ', h.trouble, h.trouble_detail))"
# The fields of a LeasedHost, for a visit of the batch `b`.
LEASED_HOST = """h.id, h.name, h.seeded AND b.guarded IS NOT true,
    h.crawl_delay, date_part('epoch', now() - h.last_request_at),
    h.failures, h.trouble, h.trouble_detail, h.trouble_status, h.answering_origin,
    (SELECT origin FROM mirrors WHERE host_id = h.id AND marked), h.head_first,
    (SELECT CAST(json_build_object('edition', edition, 'age', date_part('epoch', now() - changed_at),
        'access', CAST(access AS json), 'state', state, 'trouble', trouble) AS text)
     FROM host_sessions WHERE host_id = h.id),
    (SELECT shapes FROM host_yields WHERE host_id = h.id), h.wall IS NOT NULL"""

_NEW_HOSTS = text("""
    SELECT id FROM unnest(CAST(:ids AS bigint[])) AS named(id)
    WHERE (SELECT true FROM hosts WHERE id = named.id) IS NULL
""")
_ADD_HOSTS = text("""
    INSERT INTO hosts (id, name, domain_id)
    SELECT * FROM json_to_recordset(:hosts) AS h(id bigint, name text, domain bigint)
    ORDER BY id ON CONFLICT DO NOTHING
""")
_MARK_SEEDED = text("""
    INSERT INTO hosts (id, name, domain_id, seeded)
    SELECT *, true FROM json_to_recordset(:hosts) AS h(id bigint, name text, domain bigint)
    ORDER BY id ON CONFLICT (id) DO UPDATE SET seeded = true WHERE NOT hosts.seeded
""")
_SET_HEAD_FIRST = text("UPDATE hosts SET head_first = :on WHERE id = :host")
_SET_CRAWL_DELAY = text("UPDATE hosts SET crawl_delay = :seconds WHERE id = :host")
_APPLY_TO_HOST = text("SELECT apply_host_rules(ARRAY[CAST(:host AS bigint)])")
_APPLY_TO_MANY = text("""
    SELECT apply_host_rules(ARRAY(SELECT id FROM hosts WHERE right('.' || name, length(:ending)) = :ending))
""")
_LEASE = text("""
    UPDATE hosts SET lease = l.token, last_batch = l.batch
    FROM json_to_recordset(:leases) AS l(host bigint, token uuid, batch int) WHERE id = l.host
""")
_BORROWERS_GAP = chosen_gap("(SELECT coalesce(max(delay), :delay) FROM batches WHERE id = :batch)")
_READY_TO_LEND = host_ready_at(f"greatest(h.crawl_delay, {_BORROWERS_GAP})")
# It never waits, as the borrower holds a lease already.
_BORROW = text(f"""
    UPDATE hosts h SET lease = :token, wanted_until = NULL
    FROM (SELECT (SELECT guarded FROM batches WHERE id = :batch)) b (guarded)
    WHERE id = :host AND lease IS NULL AND NOT paused AND coalesce({_READY_TO_LEND}, now()) <= now()
    RETURNING {LEASED_HOST}
""")
# Keeps the dispatcher off a busy host for long enough that the borrower finds it free when it comes back.
_ASK_FOR = text(f"""
    UPDATE hosts h SET wanted_until = greatest(now(), {_READY_TO_LEND}) + make_interval(secs => 3 + random())
    WHERE id = :host
    RETURNING greatest(date_part('epoch', greatest(now(), {_READY_TO_LEND}) - now()), CASE WHEN paused THEN 2 END)
""")
# `idle_for` is measured within the transaction, so counting back from its start would shorten the gap.
_RELEASE = text("""
    UPDATE hosts h SET lease = NULL, last_request_at = clock_timestamp() - make_interval(secs => r.idle_for),
        next_at = CASE WHEN r.pause > 0 THEN now() + make_interval(secs => r.pause) END, failures = r.failures,
        failing_since = CASE WHEN r.failures > 0 THEN coalesce(h.failing_since, now()) END, trouble = r.trouble,
        trouble_detail = r.trouble_detail, trouble_status = r.trouble_status, answering_origin = r.answering_origin
    FROM json_to_recordset(:reports) AS r(
        token uuid, host bigint, idle_for float8, pause float8, failures int, trouble text, trouble_detail text,
        trouble_status int, answering_origin text)
    WHERE h.id = ANY(CAST(:hosts AS bigint[])) AND h.id = r.host AND h.lease = r.token
""")
# A holder that was fetching may have sent a request until a moment ago, so the host's gap counts from now.
_REVOKE = text("""
    UPDATE hosts h SET lease = NULL,
        last_request_at = CASE WHEN l.was_fetching THEN clock_timestamp() ELSE last_request_at END
    FROM json_to_recordset(:leases) AS l(host bigint, token uuid, was_fetching bool)
    WHERE h.id = l.host AND h.lease = l.token
""")
# A pause that the server asked for stands; one that we chose ends when a user asks again.
_UNPARK = text("""
    UPDATE hosts h SET next_at = NULL, failures = 0, failing_since = NULL
    WHERE failing_since IS NOT NULL AND lease IS NULL AND trouble <> 'retry_after'
      AND EXISTS (SELECT FROM lanes WHERE host_id = h.id AND (:all OR batch_id = ANY(:batches)))
    RETURNING id
""")
_SET_WALL = text("""
    UPDATE hosts SET wall = :wall, walled_until = :until
    WHERE id = :host AND (wall IS NOT NULL OR CAST(:wall AS text) IS NOT NULL)
""")
_OPEN_WALLED = text("""
    UPDATE hosts SET walled_until = NULL WHERE id = ANY(CAST(:hosts AS bigint[])) AND walled_until > now() RETURNING id
""")
_FORGET_LOGIN_TROUBLE = text("""
    UPDATE hosts SET next_at = NULL, failures = 0, failing_since = NULL, trouble = NULL, trouble_detail = NULL
    WHERE id = ANY(CAST(:hosts AS bigint[])) AND trouble = 'login' RETURNING id
""")
_RESET_DEAD = text("""
    UPDATE hosts SET failures = 0, failing_since = NULL WHERE id IN (
        SELECT id FROM hosts
        WHERE failing_since < last_request_at - make_interval(secs => :patience) AND lease IS NULL AND next_at > now()
        LIMIT 20 FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING id, concat_ws(': ', trouble, trouble_detail)
""")


@dataclass(frozen=True, slots=True)
class HostReport:
    """What the holder of a lease learnt about the host."""

    token: str
    host: int
    idle_for: float | None
    pause: float
    failures: int
    trouble: Reason | None
    trouble_detail: str | None
    trouble_status: int | None
    answering_origin: str | None


def leased_host(columns: Sequence[Any]) -> LeasedHost:
    host = LeasedHost(*columns)
    return dataclasses.replace(host, trouble=Reason(host.trouble)) if host.trouble else host


def add(connection: Connection, urls_by_host: Mapping[int, str]) -> None:
    new = connection.scalars(_NEW_HOSTS, {"ids": as_array(urls_by_host)})
    if rows := [_row(host_of(urls_by_host[host])) for host in new]:
        connection.execute(_ADD_HOSTS, {"hosts": as_json(rows)})


def mark_seeded(connection: Connection, urls: Iterable[str]) -> None:
    """Lets the hosts of URLs that a user named have private addresses."""
    sites = {without_www(host_of(url)) for url in urls}
    names = sites | {f"www.{site}" for site in sites if not is_ip_literal(site)}
    connection.execute(_MARK_SEEDED, {"hosts": as_json(list(map(_row, names)))})


def _row(name: str) -> dict[str, object]:
    return {"id": host_id(name), "name": name, "domain": domain_id(name)}


def set_head_first(connection: Connection, name: str, on: bool) -> None:
    add(connection, {host_id(name): f"http://{name}/"})
    connection.execute(_SET_HEAD_FIRST, {"host": host_id(name), "on": on})


def set_crawl_delay(connection: Connection, host: int, seconds: float) -> None:
    connection.execute(_SET_CRAWL_DELAY, {"host": host, "seconds": seconds})


def apply_rules(connection: Connection, pattern: str) -> None:
    """Copies the pauses, delays and queues of `host_rules` to the hosts that a pattern covers."""
    if pattern.startswith("*"):
        connection.execute(_APPLY_TO_MANY, {"ending": pattern.removeprefix("*")})
    else:
        connection.execute(_APPLY_TO_HOST, {"host": host_id(pattern)})


def lease(connection: Connection, visits: Iterable[tuple[int, str, int]]) -> None:
    """For hosts that the caller has locked and found free, each with the token and the batch of its visit."""
    leases = [{"host": host, "token": token, "batch": batch} for host, token, batch in visits]
    connection.execute(_LEASE, {"leases": as_json(leases)})


def borrow(connection: Connection, host: int, token: str, batch: int, settings: Settings) -> LeasedHost | float:
    """Leases a host that is free now, or else gives the seconds after which to ask again."""
    key = {"token": token, "host": host, "batch": batch} | gap_parameters(settings)
    row = connection.execute(_BORROW, key).first()
    return leased_host(row) if row else float(connection.scalar(_ASK_FOR, key))


def release(connection: Connection, reports: Sequence[HostReport]) -> None:
    """A lease that has been revoked meanwhile changes nothing."""
    connection.execute(_RELEASE, {"reports": as_json(reports), "hosts": as_array(one.host for one in reports)})


def revoke(connection: Connection, leases: Iterable[tuple[int, str, bool]]) -> None:
    """Each is a host, the token of its lease, and whether the holder had begun to fetch."""
    rows = [{"host": host, "token": token, "was_fetching": begun} for host, token, begun in leases]
    connection.execute(_REVOKE, {"leases": as_json(rows)})


def unpark(connection: Connection, batches: Sequence[int] | None) -> Sequence[int]:
    return connection.scalars(_UNPARK, batch_filter(batches)).all()


def set_wall(connection: Connection, host: int, description: str | None, until: datetime | None) -> bool:
    """Leaves the host alone until then, or with None no longer. False if it had no wall and gets none."""
    return connection.execute(_SET_WALL, {"host": host, "wall": description, "until": until}).rowcount > 0


def open_walled(connection: Connection, ids: Collection[int]) -> Sequence[int]:
    """Lets those that are left alone behind a wall be probed now, and gives them."""
    return connection.scalars(_OPEN_WALLED, {"hosts": as_array(ids)}).all()


def forget_login_trouble(connection: Connection, ids: Iterable[int]) -> Sequence[int]:
    """Gives the hosts that had any, whose queues the caller must wake."""
    return connection.scalars(_FORGET_LOGIN_TROUBLE, {"hosts": as_array(ids)}).all()


def reset_dead(connection: Connection, patience: float) -> dict[int, str]:
    """Lets some hosts that have failed for longer than `patience` start afresh. Gives the last trouble of each."""
    return dict(connection.execute(_RESET_DEAD, {"patience": patience}).all())
