"""Has the workers read the outdated pages again. All progress is in the database, so it may be interrupted."""

import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from longline.core.errors import LonglineError
from longline.core.queue_names import PARSE_QUEUE, Ticket
from longline.core.settings.batch_settings import for_batch, reading_flags
from longline.core.settings.recipe import shaping_values
from longline.core.timer import Every
from longline.pipeline.reprocess.chunk import Chunk, ChunkOrder, ChunkReport
from longline.pipeline.stage import OUTAGES
from longline.query.document_filters import Filters
from longline.query.outdated import count_outdated, outdated_in_chunks
from longline.runtime.cores import usable_cores
from longline.runtime.preflight import require_usable
from longline.runtime.sender import Sender
from longline.runtime.servers import Servers
from longline.state.worker_registry import Presence

_CHUNK_PAGES = 100
_MOST_EXAMPLES = 5
_NAP_SECONDS = 0.02
_WORKERLESS_SECONDS = 15.0


@dataclass(frozen=True, kw_only=True)
class ReprocessReport:
    outdated: int  # pages, at the start
    read: int = 0
    changed: int = 0  # in text, description, fields or state
    left: int = 0  # as they were, since they could not be read
    troubles: list[str] = field(default_factory=list)  # why, for a few of those

    def plus(self, chunk: ChunkReport) -> "ReprocessReport":
        return ReprocessReport(
            outdated=self.outdated,
            read=self.read + chunk.read,
            changed=self.changed + chunk.changed,
            left=self.left + len(chunk.left),
            troubles=(self.troubles + chunk.left)[:_MOST_EXAMPLES],
        )


def reprocess(
    servers: Servers, tend: Callable[[], object], filters: Filters, flags: Mapping[str, Any], dry_run: bool
) -> Iterator[tuple[ReprocessReport, str | None]]:
    """Yields many times a second what is done so far, and what holds the work up. `tend` keeps the workers running."""
    settings, reading = servers.settings.refresh(), reading_flags(flags)
    require_usable(for_batch(settings, reading))
    report = ReprocessReport(outdated=count_outdated(servers.engine, settings, filters, reading, failed=True))
    yield report, None
    if not report.outdated:
        return
    chunks = outdated_in_chunks(servers.engine, settings, filters, reading, _CHUNK_PAGES)
    presence, each_second = Presence(servers.redis, servers.prefix), Every(1)
    workers, served_at = 0, time.monotonic()
    with closing(_ChunksUnderWay(servers)) as under_way:
        while True:
            tend()
            if each_second():
                workers = presence.by_stage()["parse"]
                served_at = time.monotonic() if workers else served_at
                under_way.resend_lost()
            # Enough to keep the workers busy, and too few to hold up a crawl's pages in the same queue.
            room = 2 * max(workers, 1) * (settings.parse_processes or usable_cores()) - len(under_way)
            for ids in islice(chunks, max(room, 0)):
                under_way.send(uuid.uuid4().hex, ChunkOrder(ids, dry_run, shaping_values(settings), reading))
            if not under_way:
                return
            time.sleep(_NAP_SECONDS)
            for done in under_way.take_reports():
                if done.error:
                    raise LonglineError(f"cannot read pages again: {done.error}")
                report = report.plus(done)
            unserved = time.monotonic() - served_at > _WORKERLESS_SECONDS
            yield report, "no parse worker is running: `longline up` starts the workers" if unserved else None


class _ChunksUnderWay:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers
        self._sender = Sender(servers)
        self._orders: dict[str, tuple[ChunkOrder, float]] = {}  # by token, with when it was last seen alive

    def __len__(self) -> int:
        return len(self._orders)

    def send(self, token: str, order: ChunkOrder) -> None:
        self._orders[token] = order, time.monotonic()
        self._chunk(token).put_order(order)
        self._sender.reprocess(Ticket(host="", pages=len(order.ids), visit=token))

    def take_reports(self) -> Iterator[ChunkReport]:
        for token in list(self._orders):
            if report := self._chunk(token).report():
                self._chunk(token).discard()
                del self._orders[token]
                yield report

    def resend_lost(self) -> None:
        """A chunk that is made twice costs time, and changes nothing more."""
        waiting, now = self._sender.waiting_visits([PARSE_QUEUE]), time.monotonic()
        for token, (order, seen_at) in self._orders.items():
            if token in waiting or self._chunk(token).is_working():
                self._orders[token] = order, now
            elif now - seen_at > self._servers.settings().lease_seconds:
                self.send(token, order)

    def close(self) -> None:
        with suppress(*OUTAGES):
            for token in self._orders:
                self._chunk(token).discard()
        self._sender.close()

    def _chunk(self, token: str) -> Chunk:
        return Chunk(self._servers.redis, self._servers.prefix, token)
