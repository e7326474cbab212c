"""The dispatcher: leases visits and sends each down a Celery chain, and takes back those that are lost."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from longline.core.queue_names import PROCESS_QUEUES, RENDER_QUEUE
from longline.core.settings.model import Settings
from longline.core.timer import Every
from longline.pipeline.fetch.rate_caps import RateCaps
from longline.pipeline.frontier import recovery, trust_budgets
from longline.pipeline.frontier.batch_counts import sum_all_steps
from longline.pipeline.frontier.batch_removal import drop_expired
from longline.pipeline.frontier.leasing import Lease, lease_visits
from longline.pipeline.frontier.requeue import follow_settings
from longline.pipeline.frontier.run_endings import end_runs
from longline.pipeline.payload import Payload, wake_channel
from longline.pipeline.render.render_monitor import RenderMonitor
from longline.runtime.events.courier import Courier
from longline.runtime.sender import Sender, in_groups
from longline.runtime.servers import Servers
from longline.state import visits
from longline.state.batch_activity import budgeted
from longline.state.db.engine import transact
from longline.state.host_queues import bring_forward
from longline.state.lull import RESTING_SECONDS, Lull
from longline.state.ready_queues import Pool
from longline.state.request_log import expire_requests
from longline.state.tallies import sum_tallies
from longline.state.throughput import sum_throughput
from longline.state.warc.folder_writer import seal_abandoned_files
from longline.state.worker_registry import FetchWorker, WorkerRegistry, route_of

_LONGEST_NAP = 0.1  # nothing wakes the dispatcher when a gap ends or a retry comes due
# The more visits are under way, the less one more matters: rounds then rest longer, and each hands out more.
_REST_A_VISIT = 0.002
_LONGEST_REST = 0.2
_URGENT_ROOM = 10
_REVIEW_REST_FACTOR = 10  # a review reads all the links between domains
_LEAST_REVIEW_REST = 0.3


class Dispatcher:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers
        self._registry = WorkerRegistry(servers.redis, servers.prefix)
        self._caps = RateCaps(servers.redis, servers.prefix)
        self._known_workers: set[str] = set()
        self._sender = Sender(servers)
        self.courier = Courier(servers)
        self._renders = RenderMonitor(servers.redis, servers.prefix, self._sender.render)
        self._wakes = servers.redis.pubsub(ignore_subscribe_messages=True)
        self._wakes.subscribe(wake_channel(servers.prefix))
        self._rest_until = self._review_at = 0.0
        self._is_behind = False
        self._rounds = 0  # that have sent something
        self._each_second = Every(1)
        self._lull, self._due_at_rest = Lull(), Every(RESTING_SECONDS)
        self._followed: tuple[str, Settings] | None = None
        self._workerless_since: float | None = None
        self._periodic: list[tuple[Every, Callable[[], None]]] = [
            (Every(1), self._reclaim_lost_visits),
            (Every(1), lambda: transact(servers.engine, bring_forward)),
            (Every(0.5), lambda: end_runs(servers.engine, None)),
            (Every(2), lambda: sum_all_steps(servers.engine)),
            (Every(5), lambda: transact(servers.engine, sum_tallies)),
            (Every(10), self._ask_for_refill),
            (Every(30), lambda: transact(servers.engine, sum_throughput)),
            (Every(30), self._tidy),
        ]

    @property
    def seconds_without_workers(self) -> float:
        return time.monotonic() - self._workerless_since if self._workerless_since else 0.0

    def dispatch(self, batches: Sequence[int] | None, *, urgent: bool = False) -> int:
        """One round, for these batches or for all. Returns the number of visits sent. `urgent` overfills the pools."""
        idle = batches is None and self._lull.lasts(self._servers.engine)
        self.courier.at_rest = at_rest = idle and self._lull.has_settled
        if not at_rest or self._due_at_rest():
            for due, task in self._periodic:
                if due():
                    task()
        if self._each_second():
            # WebSub's times are not among those that end a lull.
            self._registry.announce_dispatcher(at_rest=at_rest and not self._servers.settings().callback_url)
            self._follow_settings(batches, idle)
        if not idle and time.monotonic() > self._review_at:
            self.review_budgets(batches)
        workers = self._registry.live()
        self._workerless_since = None if workers else self._workerless_since or time.monotonic()
        names = {worker.name for worker in workers}
        if self._known_workers - names:  # what was sent to a worker that has left need not wait for its expiry
            transact(self._servers.engine, recovery.recall_unstarted)
        self._known_workers = names
        settings, sent, fetching, self._is_behind = self._servers.settings(), 0, 0, False
        for pool in [] if idle or settings.controls.paused else self._pools(workers, settings):
            pool = (
                replace(pool, visits=pool.visits + _URGENT_ROOM, pages=2 * pool.pages + settings.visit_pages)
                if urgent
                else pool
            )
            lease = partial(lease_visits, settings=settings, batches=batches, pool=pool, round_number=self._rounds)
            leases, under_way, is_full = transact(self._servers.engine, lease)
            if leases:
                self._send(leases, workers)
            sent, fetching = sent + len(leases), fetching + under_way
            self._is_behind |= is_full
        self._rest_until = time.monotonic() + min(_LONGEST_REST, _REST_A_VISIT * fetching)
        self._rounds += bool(sent)
        return sent

    def review_budgets(self, batches: Sequence[int] | None) -> bool:
        """True if a domain that was over its budget may go on."""
        engine, settings, began = self._servers.engine, self._servers.settings(), time.monotonic()
        with engine.connect() as connection:
            reviewed = budgeted(connection, batches)
        review = partial(trust_budgets.review_budgets, enforced=settings.trust_budgets)
        woken = [transact(engine, partial(review, batch=batch)) for batch in reviewed]
        self._review_at = time.monotonic() + max(_LEAST_REVIEW_REST, _REVIEW_REST_FACTOR * (time.monotonic() - began))
        return any(woken)

    def nap(self, longest: float = _LONGEST_NAP, *, rest: bool = True) -> None:
        """Returns when a worker has ended a stage that may have freed some work, or after a moment."""
        if rest and not self._is_behind:
            time.sleep(max(0.0, self._rest_until - time.monotonic()))
        timeout = 0 if self._is_behind else longest
        while self._wakes.get_message(timeout=timeout):
            timeout = 0

    def close(self) -> None:
        self.courier.close()
        self._wakes.close()
        self._sender.close()

    def _follow_settings(self, batches: Sequence[int] | None, idle: bool) -> None:
        settings = self._servers.settings()
        if not idle or self._followed != (self._lull.snapshot, settings):
            transact(self._servers.engine, lambda db: follow_settings(db, batches, settings))
            self._followed = self._lull.snapshot, settings

    def _pools(self, workers: Sequence[FetchWorker], settings: Settings) -> list[Pool]:
        by_queue = defaultdict(list)
        for worker in workers:
            by_queue[worker.queue].append(worker.capacity)
        served = [queue for queue in by_queue if queue] if settings.queue_fallback else None
        useful = self._caps.useful_visits(settings)
        return [
            Pool(int(min(sum(sizes), useful)), settings.max_in_flight * len(sizes), queue, None if queue else served)
            for queue, sizes in by_queue.items()
        ]

    def _send(self, leases: Sequence[Lease], workers: Sequence[FetchWorker]) -> None:
        by_queue, backlogs = defaultdict(list), defaultdict(list)
        for lease in leases:
            route = route_of(lease.host, lease.queue, workers)
            assert route, "its pool has a worker"
            by_queue[route.queue, lease.batch].append(lease)
            if lease.backlog or lease.queue:
                backlogs[route.owner].append(route.wanted)
        capacity = min(worker.capacity for worker in workers)
        self._sender.fetch((queue, group) for (queue, _), own in by_queue.items() for group in in_groups(own, capacity))
        for name, queues in backlogs.items():
            self._registry.report_backlog(name, queues)

    def _reclaim_lost_visits(self) -> None:
        """A fetched visit is not lost, however old, while its message waits in a queue or a worker is at it.

        It is looked for well before it expires, as it cannot be seen while a worker holds it in reserve.
        """
        servers, lease = self._servers, self._servers.settings().lease_seconds
        with servers.engine.connect() as connection:
            fetched, expired = visits.expiring_visits(connection, lease * 2 / 3)
        if not (fetched or expired):
            return
        waiting = self._sender.waiting_visits(PROCESS_QUEUES)
        payloads = {token: Payload(servers.redis, servers.prefix, token) for token in fetched | expired}
        alive = {token for token in fetched if token in waiting or payloads[token].is_working()}
        alive |= self._renders.tend(fetched, self._sender.waiting_visits([RENDER_QUEUE]))
        transact(servers.engine, lambda db: visits.extend(db, alive, lease))
        transact(servers.engine, lambda db: recovery.reclaim(db, expired - alive))
        for token in expired - alive:
            payloads[token].discard()

    def _ask_for_refill(self) -> None:
        """A worker does it, as it can take minutes."""
        if self._servers.settings().seen_filter == "bloom":
            self._sender.periodic("longline.refill")

    def _tidy(self) -> None:
        settings = self._servers.settings()
        seal_abandoned_files(self._servers.engine, settings.storage.folder)
        transact(self._servers.engine, lambda db: recovery.give_up_dead_hosts(db, settings.host_patience))
        drop_expired(self._servers.engine)
        transact(self._servers.engine, lambda db: expire_requests(db, settings.request_log_retention))
