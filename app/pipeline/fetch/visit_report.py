"""How visits went, for the result of their tasks. Flower shows it, so a dead or slow host is found there."""

from collections import Counter
from collections.abc import Iterable, Iterator

from longline.core.fetch_results import Deferred, FetchResult, NotRequested, Unusable
from longline.core.queue_names import Ticket
from longline.core.reasons import Reason
from longline.core.requisites import Role
from longline.core.states import State
from longline.pipeline.fetch.pacer import Pacer

_SLOW_SECONDS = 2.0


class VisitReport:
    def __init__(self, pacer: Pacer) -> None:
        self.pacer = pacer
        self._failures = Counter[str]()
        self.pages = 0

    def watching(self, results: Iterable[FetchResult]) -> Iterator[FetchResult]:
        for result in results:
            self.pages += 1
            if isinstance(result, Deferred | Unusable | NotRequested) and _is_failure(result):
                self._failures[result.reason] += 1
            yield result

    @property
    def failures(self) -> Counter[str]:
        """A host that is in trouble before its first page fails all that the visit held."""
        health = self.pacer.health
        if health.trouble and health.pause and not self.pages:
            return Counter({health.trouble: len(self.pacer.visit.targets)})
        return self._failures

    @property
    def stands_out(self) -> bool:
        """Then it travels alone, under its own host's name."""
        seconds = self.pacer.request_seconds
        slow = sum(seconds) > _SLOW_SECONDS * len(seconds)
        return slow or self.pacer.health.pause > 0 or self._failures.total() == self.pages > 0


def _is_failure(result: Deferred | Unusable | NotRequested) -> bool:
    """Many sites have no sitemap or robots.txt where one is looked for."""
    if (result.target.feed_kind or result.target.role is Role.ROBOTS) and result.reason == Reason.of_status(404):
        return False
    return isinstance(result, Deferred) or result.state is State.FAILED


def described(ticket: Ticket, reports: Iterable[VisitReport]) -> Ticket:
    failures, seconds = Counter[str](), list[float]()
    for report in reports:
        failures += report.failures
        seconds += report.pacer.request_seconds
    ticket["failed"], ticket["pages"] = failures.total(), max(failures.total(), ticket["pages"])
    if failures:
        ticket["reason"] = str(failures.most_common(1)[0][0])
    if seconds:
        ticket["seconds_a_page"] = round(sum(seconds) / len(seconds), 3)
    return ticket
