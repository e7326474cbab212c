"""What a server saw, and the measures of politeness that follow from it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from longline.testweb.messages import RequestHeaders


@dataclass(slots=True)
class LogEntry:
    """One request, logged on arrival and updated while it is answered.

    `started` to `ended`, on `time.monotonic`, lies within the time that the client spent on the request. So the log
    errs on the client's side: an overlap or a short gap that it shows is a real one.
    """

    method: str
    target: str
    headers: RequestHeaders
    connection: int  # the same number for requests that came on one connection
    started: float  # when the whole request had arrived
    ended: float  # the last moment at which the client was known to be waiting for more
    status: int | None = None  # None until the reply begins, and for one that has no status line
    sent: int = 0  # bytes written
    done: bool = False  # answered in full, or given up by the client


def shortest_gap(entries: Iterable[LogEntry]) -> float:
    """The least time from one request's end to the next one's start: negative on overlap, inf under two requests."""
    return min(gaps(entries), default=math.inf)


def gaps(entries: Iterable[LogEntry]) -> list[float]:
    """For each request but the first, how long the server had been idle before it."""
    found = []
    busy_until = -math.inf
    for entry in sorted(entries, key=lambda entry: entry.started):
        found.append(entry.started - busy_until)
        busy_until = max(busy_until, entry.ended)
    return found[1:]


def peak_concurrency(entries: Iterable[LogEntry]) -> int:
    """The most requests that were open at one moment."""
    # At one instant a start sorts before an end, so that a request of no length counts.
    events = sorted(event for entry in entries for event in ((entry.started, False), (entry.ended, True)))
    peak = open_now = 0
    for _, is_end in events:
        open_now += -1 if is_end else 1
        peak = max(peak, open_now)
    return peak
