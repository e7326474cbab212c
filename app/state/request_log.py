"""The log of what was asked of each host, and when: a row a visit."""

import socket
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Engine, text

from longline.core.urls.keys import host_id
from longline.state.db.engine import as_json, stream


class LoggedRequest(NamedTuple):
    at: float  # seconds since 1970, by the worker's clock
    seconds: float
    method: str
    url: str
    answer: int | str  # a status, or why there was none
    bytes: int  # received


_MACHINE = socket.gethostname()
_ADD = text("""
    INSERT INTO request_log (host_id, requests, bytes, machine, entries)
    SELECT host, requests, bytes, :machine, entries
    FROM json_to_recordset(:visits) AS v(host bigint, requests int, bytes bigint, entries json)
""")
# From the visit that holds the oldest of the last so many requests, or from a time.
_READ = text("""
    SELECT machine, entries, later FROM (
        SELECT ended_at, machine, entries, sum(requests) OVER (ORDER BY ended_at DESC) - requests AS later
        FROM (SELECT * FROM request_log WHERE host_id = :host AND ended_at >= coalesce(:since, timestamptz '-infinity')
              ORDER BY ended_at DESC LIMIT :last) newest
    ) visits WHERE coalesce(later < :last, true) ORDER BY ended_at
""")
_EXPIRE = text("""
    DELETE FROM request_log WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM request_log WHERE ended_at < now() - make_interval(secs => :age)
        ORDER BY ended_at LIMIT 100000 FOR UPDATE SKIP LOCKED))
""")


def log_requests(connection: Connection, by_host: Mapping[int, Sequence[LoggedRequest]]) -> None:
    visits = [
        {"host": host, "requests": len(sent), "bytes": sum(request.bytes for request in sent), "entries": sent}
        for host, sent in by_host.items()
        if sent
    ]
    if visits:
        connection.execute(_ADD, {"machine": _MACHINE, "visits": as_json(visits)})


def logged_requests(engine: Engine, host: str, since: datetime | None, last: int | None) -> Iterator[dict[str, Any]]:
    """Oldest first. `gap` is the time since the end of the request before."""
    ended: float | None = None
    for visit in stream(engine, _READ, {"host": host_id(host), "since": since, "last": last}):
        requests = msgspec.json.decode(visit.entries, type=list[LoggedRequest])
        first = 0 if last is None else len(requests) + int(visit.later) - last
        for place, request in enumerate(requests):
            at, answered = datetime.fromtimestamp(request.at, UTC), isinstance(request.answer, int)
            if place >= first and (since is None or at >= since):
                yield {
                    "at": at,
                    "gap": None if ended is None else round(request.at - ended, 3),
                    "seconds": request.seconds,
                    "method": request.method,
                    "url": request.url,
                    "status": request.answer if answered else None,
                    "error": None if answered else request.answer,
                    "bytes": request.bytes,
                    "machine": visit.machine,
                }
            ended = request.at + request.seconds


def expire_requests(connection: Connection, age: float) -> None:
    connection.execute(_EXPIRE, {"age": age})
