"""The commit's fifth step: updates the evidence on traps, and queues again what a verdict no longer holds back."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Sequence

from sqlalchemy import Connection

from longline.core.batch import FoundLink
from longline.core.parse_results import PageResult
from longline.core.reasons import Reason
from longline.core.states import State, Work
from longline.core.urls.resolve import origin_of
from longline.pipeline.frontier.requeue import bring_back
from longline.pipeline.policies.traps.evidence import judge_host, variants_of
from longline.pipeline.store.ended_visit import by_host
from longline.pipeline.store.page_rows import WrittenPages
from longline.state import host_yields, mirrors, pages
from longline.state.host_yields import HostYields


def lock_evidence(connection: Connection, written: Sequence[WrittenPages]) -> None:
    """Has the visits of several batches or kinds take their hosts' rows in one order."""
    if sum(map(bool, judged := [_first_fetches(pages) for pages in written])) > 1:
        host_yields.lock(connection, by_host(page for own in judged for page in own))


def update_evidence(connection: Connection, written: WrittenPages, queued: Collection[FoundLink]) -> None:
    requested = _requested(written)
    for host in written.former_mirrors:
        bring_back(connection, host, Reason.MIRROR)
    replaced = written.changed - written.kept
    if lost := [one.target.url for one in requested if one.state is not State.STORED and one.target.id in replaced]:
        for host in mirrors.mirrors_of(connection, set(map(origin_of, lost))):  # they must fetch their own copies now
            bring_back(connection, host, Reason.MIRROR, lost)
    _judge_yields(connection, _first_fetches(written), written.repeats, queued)


def _requested(written: WrittenPages) -> list[PageResult]:
    return [one for one in written.results if isinstance(one, PageResult) and one.reason is not Reason.WALL]


def _first_fetches(written: WrittenPages) -> list[PageResult]:
    """Those that are evidence on traps."""
    is_evidence = written.visit.settings.detect_traps and written.visit.kind in (Work.PAGE, Work.RETRY)
    return [page for page in _requested(written) if page.target.previous is None] if is_evidence else []


def _judge_yields(
    connection: Connection, first_fetches: Sequence[PageResult], copies: Container[str], queued: Iterable[FoundLink]
) -> None:
    if not (fetched := by_host(first_fetches)):
        return
    leads: dict[str | None, list[FoundLink]] = defaultdict(list)
    for link in queued:
        leads[link.parent].append(link)
    stored = host_yields.lock(connection, fetched)
    known = host_yields.fetched_before(connection, variants_of(first_fetches))
    verdicts = {
        one.host: judge_host(one.shapes, one.phrases, fetched[one.host], known, copies, leads) for one in stored
    }
    pages.mark_stale(connection, [page for verdict in verdicts.values() for page in verdict.stale])
    variants = {variant for verdict in verdicts.values() for variant in verdict.variants}
    host_yields.save(
        connection, [HostYields(host, one.shapes, one.phrases) for host, one in verdicts.items()], variants
    )
    for host, verdict in verdicts.items():
        if verdict.ended_cuts:
            bring_back(connection, host, Reason.TRAP, verdict.ended_cuts)
