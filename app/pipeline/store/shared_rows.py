"""The commit's last step: what many stores write at once. None waits here for another that has other sites' pages."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlalchemy import Connection

from longline.core.runs import RunKind
from longline.core.states import Work
from longline.pipeline.frontier import batch_counts
from longline.pipeline.store.ended_visit import EndedVisit
from longline.state import batches, domain_budgets, host_queues
from longline.state.domain_budgets import DomainVisit
from longline.state.host_queues import HostQueue

_RUN_KINDS = {Work.RECRAWL: RunKind.RECRAWL, Work.RETRY: RunKind.RETRY}


@dataclass(slots=True)
class SharedRows:
    """Gathered from all the visits of a transaction, so that each table's rows are locked once and in one order."""

    domains: list[DomainVisit] = field(default_factory=list)
    widened: set[int] = field(default_factory=set)  # batches whose scope has grown
    _used: dict[HostQueue, int] = field(default_factory=dict)  # by each queue that was visited
    _given_work: set[HostQueue] = field(default_factory=set)
    _counts: list[tuple[EndedVisit, int, Counter[str]]] = field(default_factory=list)

    def wake(self, visit: EndedVisit, given_work: set[HostQueue], used: Mapping[int, int]) -> None:
        """`used` has the pages that count against each host's limit."""
        self._used |= {queue: used.get(queue.host, 0) for queue in visit.queues}
        self._given_work |= given_work

    def count(self, visit: EndedVisit, pages: int, outcomes: Counter[str]) -> None:
        self._counts.append((visit, pages, outcomes))

    def write(self, connection: Connection) -> None:
        others = self._given_work - self._used.keys()
        new = host_queues.new_among(connection, others)
        domain_budgets.count_visits(connection, self.domains)
        host_queues.wake(connection, self._used.keys() | new, self._used)
        for batch in sorted(self.widened):
            batches.mark_unjudged(connection, batch)
        for visit, pages, outcomes in self._counts:
            kind = _RUN_KINDS.get(visit.kind, RunKind.SCHEDULED)
            batch_counts.count(connection, visit.rules.id, pages, outcomes, kind)
        # Last, as it locks in no order: whoever waits for one of these rows waits only for the commit.
        host_queues.wake_without_waiting(connection, others - new)
