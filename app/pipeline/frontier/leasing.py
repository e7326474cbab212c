"""Hands out visits: leases ready hosts and their best URLs, within every limit."""

import math
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from longline.core.settings.model import Settings
from longline.core.states import Work
from longline.state import frontier, host_queues, visits
from longline.state.db.locks import ROUND_LOCK, take_lock
from longline.state.frontier import QueuedUrl
from longline.state.host_queues import HostQueue, Served
from longline.state.ready_queues import Pool, ReadyQueue, lock_ready
from longline.state.visits import PlannedVisit

SINGLY_AFTER = 2  # lost visits, after which a URL travels alone
_FIRST_VISIT_PAGES = 8  # visits start small, so that what the first pages show can steer the rest
_GROWTH = 2  # a visit may take this many times the pages that its host queue has had
_QUEUES_A_ROUND = 200
_FAIR_ROUNDS = 10  # one in so many goes to what has waited longest
# Discovery, recrawls and sitemaps take turns at going first, so that none of them starves. Requisites go before
# them, so that they are as old as their pages.
_TURNS = [
    [Work.WALK, Work.POLL, Work.REQUISITE, *order, Work.RETRY]
    for order in (
        (Work.PAGE, Work.RECRAWL, Work.FIRST_READ),
        (Work.FIRST_READ, Work.RECRAWL, Work.PAGE),
        (Work.PAGE, Work.RECRAWL, Work.FIRST_READ),
        (Work.RECRAWL, Work.FIRST_READ, Work.PAGE),
    )
]


@dataclass(frozen=True, slots=True)
class Lease:
    token: str
    host: str
    pages: int
    backlog: bool
    queue: str | None  # the Celery queue to which its host is pinned
    batch: str = ""  # its name


class Round(NamedTuple):
    leases: list[Lease]
    fetching: int  # visits that were under way before it
    is_full: bool = False  # it looked at as many queues as a round may, so more may be ready


def lease_visits(
    connection: Connection, settings: Settings, batches: Sequence[int] | None, pool: Pool, round_number: int
) -> Round:
    """One round. Counting the visits under way, the pool gets no more than it can take."""
    take_lock(connection, ROUND_LOCK)  # else two dispatchers could both spend the same pages of a limit
    host_queues.wake_deferred(connection)
    fetching, held = visits.load(connection, pool)
    limit = min(pool.visits - fetching, _QUEUES_A_ROUND)
    # A visit costs as much as some twenty pages, so it is better to wait for room than to send a part of one.
    if limit <= 0 or (held and held + settings.visit_pages > pool.pages):
        return Round([], fetching)
    limit = min(limit, pool.pages - held)
    fair = round_number % _FAIR_ROUNDS == _FAIR_ROUNDS - 1
    ready = lock_ready(connection, settings, batches, pool, limit, _TURNS[round_number % len(_TURNS)], fair)
    shares = _share_out(ready, settings, pool.pages - held, limit)
    if not shares:
        return Round([], fetching)

    sizes = {HostQueue(queue.host_id, queue.batch_id, queue.kind): size for queue, size in shares}
    best = frontier.next_urls(connection, sizes)
    starved = frontier.next_urls(connection, sizes, settings.max_wait) if fair else {}
    leases, planned, served = [], [], []
    for queue, size in shares:
        host, batch, kind = queue.host_id, queue.batch_id, queue.kind
        due = best.get(host, []) if size else []
        within = [url for url in due if queue.horizon is None or url.rank <= queue.horizon]
        taken = {url.id: url.rank for url in _travel_together((starved.get(host) or within)[:size])}
        next_rank = next((url.rank for url in due if url.id not in taken), None)
        served.append(Served(host, batch, kind, size, next_rank))
        if taken:
            token = uuid.uuid4().hex
            planned.append(PlannedVisit(token, host, batch, kind, list(taken), min(taken.values())))
            leases.append(Lease(token, queue.name, len(taken), next_rank is not None, queue.queue, queue.batch_name))
    visits.open_visits(connection, planned, settings.lease_seconds)
    host_queues.reschedule(connection, served)
    return Round(leases, fetching, bool(leases) and len(ready) >= _QUEUES_A_ROUND)


def _share_out(ready: Sequence[ReadyQueue], settings: Settings, room: int, most: int) -> list[tuple[ReadyQueue, int]]:
    """How many URLs to take from each queue, one queue a host. A queue that may have none goes to sleep."""
    shares: dict[int, tuple[ReadyQueue, int]] = {}
    spent: Counter[tuple[int, int | None]] = Counter()  # by batch, and by batch and domain
    for queue in ready:
        size = _visit_size(queue, settings)
        if (size > room and shares) or len(shares) == most:
            break
        size = min(size, room)
        batch, domain = (queue.batch_id, None), (queue.batch_id, queue.domain_id)
        if queue.batch_room is not None:
            size = min(size, int(queue.batch_room) - spent[batch])
        if size <= 0 or queue.host_id in shares:
            continue
        if queue.host_room is not None:
            size = max(0, min(size, int(queue.host_room)))
        if queue.domain_room is not None:
            size = max(0, min(size, int(queue.domain_room) - spent[domain]))
        room -= size
        if queue.kind is Work.PAGE:
            spent.update({batch: size, domain: size})
        shares[queue.host_id] = queue, size
    return list(shares.values())


def _visit_size(queue: ReadyQueue, settings: Settings) -> int:
    size = min(settings.visit_pages, queue.steered_size or max(_FIRST_VISIT_PAGES, _GROWTH * queue.used))
    # Nothing steers a recrawl. Its answers are mostly cheap, so it needs more hosts at once than full visits allow.
    if is_recrawl := queue.kind is Work.RECRAWL:
        size = math.ceil(settings.visit_pages / 4)
    # A queue that sends no requests is walking pages that another batch fetched, and the gap does not slow that.
    if queue.gap and (queue.sends_requests or is_recrawl):
        size = min(size, max(1, math.ceil(settings.visit_seconds / queue.gap)))
    return size


def _travel_together(due: list[QueuedUrl]) -> list[QueuedUrl]:
    if due and due[0].lost >= SINGLY_AFTER:
        return due[:1]
    return [url for url in due if url.lost < SINGLY_AFTER]
