"""A corpus's hosts, with their queues, gaps and states."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection, Engine, text

from longline.core.settings.controls import EVERY_HOST, Controls, patterns_of
from longline.core.settings.model import Settings
from longline.query.document_filters import on_host
from longline.query.paging import Page, Window, scan
from longline.query.status.host_activity import MOST_COUNTED
from longline.state.batches import batch_filter
from longline.state.db.engine import stream
from longline.state.host_gaps import HAS_ROOM, HOST_GAP, HOST_HELD_UNTIL, gap_parameters
from longline.state.hosts import HOST_TROUBLE, WHEN_HELD_BACK

_AT_ONCE = 25  # hosts, as each may have thousands of rows to count


@dataclass(frozen=True)
class HostSummary:
    host: str
    state: str  # fetching, backing_off, parked, waiting or idle; by its rules, paused or blocked
    queued: int
    pages: int
    gap: float
    paused_until: datetime | None
    trouble: str | None
    mirror_of: str | None


_HOSTS = f"""
    SELECT h.name,
           CASE WHEN h.lease IS NOT NULL THEN 'fetching' {WHEN_HELD_BACK}
                WHEN backlog.urls > 0 THEN 'waiting' ELSE 'idle' END,
           backlog.urls,
           (SELECT count(*) FROM (SELECT FROM pages WHERE {on_host("url_id", "h.id")} LIMIT :counted) own) AS pages,
           {HOST_GAP}, CASE WHEN {HOST_HELD_UNTIL} > now() THEN {HOST_HELD_UNTIL} END,
           nullif({HOST_TROUBLE}, ''),
           (SELECT origin FROM mirrors WHERE host_id = h.id AND marked)
    FROM {{}} h, LATERAL (
        SELECT count(*) AS urls FROM (
            SELECT FROM lanes l JOIN batches b ON b.id = l.batch_id, LATERAL (
                SELECT FROM frontier WHERE (host_id, batch_id, kind) = (l.host_id, l.batch_id, l.kind) OFFSET 0) f
            WHERE l.host_id = h.id AND {HAS_ROOM} LIMIT :counted) queued
    ) backlog
"""
_OWN_QUEUES = "SELECT FROM lanes WHERE host_id = h.id AND (:all OR batch_id = ANY(:batches))"
_LONGEST_QUEUE_FIRST = text(f"""
    {_HOSTS.format("hosts")} WHERE EXISTS ({_OWN_QUEUES})
      AND (NOT :paused OR ({HOST_HELD_UNTIL} > now() AND backlog.urls > 0))
    ORDER BY backlog.urls DESC, pages DESC, h.name
""")
# Without the OFFSET, PostgreSQL hashes the queues of all hosts to list a few.
_NAMES = text(f"""
    SELECT name, strpos(name, :part) > 0 AND EXISTS ({_OWN_QUEUES} OFFSET 0) AS fits
    FROM hosts h WHERE name > :after ORDER BY name LIMIT :size
""")
_NAMED = text(f"{_HOSTS.format('hosts')} WHERE h.name = ANY(:names) ORDER BY h.name")


def list_hosts(
    engine: Engine, settings: Settings, batches: list[int] | None = None, paused: bool = False
) -> Iterator[HostSummary]:
    """The longest queue first. `paused` keeps only the hosts whose URLs wait for a pause to end."""
    choice = batch_filter(batches) | gap_parameters(settings) | {"paused": paused, "counted": None}
    return (HostSummary(*tuple(row)) for row in stream(engine, _LONGEST_QUEUE_FIRST, choice))


def page_of_hosts(
    connection: Connection, settings: Settings, batches: list[int] | None, part: str, cursor: str | None, limit: int
) -> Page[HostSummary]:
    """Those whose names contain `part`, by name."""

    def look(after: str, size: int, most: int) -> Window[HostSummary]:
        choice = batch_filter(batches) | {"part": part.strip().lower(), "after": after, "size": size}
        rows, most = connection.execute(_NAMES, choice).all(), min(most, _AT_ONCE)
        names = [row.name for row in rows if row.fits][:most]
        last = names[-1] if len(names) == most else rows[-1].name if len(rows) == size else None
        return Window([(host.host, host) for host in named_hosts(connection, settings, names)], last)

    return scan(look, cursor or "", limit)


def named_hosts(connection: Connection, settings: Settings, names: list[str]) -> list[HostSummary]:
    """Their counts stop at MOST_COUNTED."""
    rows = connection.execute(_NAMED, gap_parameters(settings) | {"names": names, "counted": MOST_COUNTED})
    return [under_rules(HostSummary(*tuple(row)), settings.controls) for row in rows]


def under_rules(host: HostSummary, controls: Controls) -> HostSummary:
    rule = controls.of(host.host)
    if rule.blocked:
        return replace(host, state="blocked", trouble=f"longline block {controls.blocking(host.host)}")
    if rule.paused:
        pattern = next(own for own in patterns_of(host.host) if own in controls.rules and controls.rules[own].paused)
        command = shlex.join(["longline", "resume", *[pattern] * (pattern != EVERY_HOST)])
        return replace(host, state="paused", trouble=f"until `{command}`")
    return host
