"""Keeps each host's score as a mirror in step with the pages that are stored for it."""

from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import Connection

from longline.core.fetch_results import NotRequested
from longline.core.parse_results import Fold, PageResult, ParsedPageResult
from longline.core.reasons import Reason
from longline.core.stored_values import MirrorEvidence
from longline.core.urls.keys import host_id_of, url_id
from longline.core.urls.resolve import target_of
from longline.pipeline.policies.mirror_detection import is_evidence, suspected_origin, weigh
from longline.pipeline.store.ended_visit import by_host
from longline.state import mirrors, pages, urls


def score_mirrors(connection: Connection, results: Iterable[ParsedPageResult], folds: Sequence[Fold]) -> list[int]:
    """Scores each host's pages against the site that it seems to copy. Returns the hosts whose mark was lifted."""
    evidence = by_host(result for result in results if isinstance(result, PageResult) and is_evidence(result))
    abroad = {fold.id: fold.original for fold in folds if fold.id[:16] != fold.original[:16]}
    suspects = mirrors.suspects_among(connection, evidence) | set(map(host_id_of, abroad)) if evidence else set()
    return [host for host, own in evidence.items() if host in suspects and _lifts_mark(connection, host, own, abroad)]


def without_void_refusals(connection: Connection, results: list[ParsedPageResult]) -> list[ParsedPageResult]:
    """Leaves out, and so leaves queued, what was skipped on a host that is no mirror after all."""
    skipped = by_host(one for one in results if isinstance(one, NotRequested) and one.reason is Reason.MIRROR)
    cleared = [host for host in skipped if not ((evidence := mirrors.lock(connection, host)) and evidence.marked)]
    void = {result.target.id for host in cleared for result in skipped[host]}
    return [result for result in results if result.target.id not in void]


def _lifts_mark(connection: Connection, host: int, own: Sequence[PageResult], abroad: Mapping[str, str]) -> bool:
    before = mirrors.lock(connection, host)
    if before is None:
        known = urls.by_id(connection, abroad.values())
        if not (origin := suspected_origin(own, {page: known[one] for page, one in abroad.items() if one in known})):
            return False
        before = MirrorEvidence(origin)
    theirs = {page.target.id: url_id(before.origin + target_of(page.target.url)) for page in own}
    roots = pages.originals_of(connection, [*theirs, *theirs.values()])
    after = weigh(before, (roots.get(page) == roots[other] for page, other in theirs.items() if other in roots))
    mirrors.save(connection, host, after)
    return before.marked and not after.marked
