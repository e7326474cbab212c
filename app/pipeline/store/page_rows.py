"""The commit's third step: writes the rows that hold for every batch, which are versions, pages, folds and checks."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from longline.core.fetch_results import NotModified
from longline.core.parse_results import PageResult, ParsedPageResult
from longline.core.settings.model import Settings
from longline.core.states import DOCUMENT_STATES, State
from longline.core.stored_values import StoredPage
from longline.core.visit import WITHHELD, PreviousFetch, Validators
from longline.pipeline.dedup import folding
from longline.pipeline.dedup.failing_originals import copies_to_fold_again
from longline.pipeline.policies.freshness.schedule import change_history
from longline.pipeline.store.decision import Decision
from longline.pipeline.store.ended_visit import EndedVisit
from longline.pipeline.store.mirror_scores import score_mirrors, without_void_refusals
from longline.state import checks, page_links, pages, versions
from longline.state.checks import PageCheck


@dataclass(frozen=True, slots=True)
class WrittenPages:
    visit: EndedVisit
    results: list[ParsedPageResult]
    repeats: set[str]  # near copies, folded or not, of a page on their own host
    changed: set[str]  # pages whose state may have changed for other batches too
    kept: set[str]  # pages whose stored copy stands, and with it its links
    former_mirrors: list[int]  # hosts whose mark these pages have lifted
    versioned: set[str]  # pages that have a new version
    altered: list[str]  # known pages with other text, links or state, of which other batches must hear


def write_rows(connection: Connection, decision: Decision, settings: Settings) -> WrittenPages:
    before, replaced = decision.before, {result.target.id: result for result in decision.replaced}
    pages.mark_purged(connection, decision.purged - before.keys())
    current = {page: old.version_at for page, old in before.items() if old.version_at}
    version_times = versions.add(connection, decision.same + decision.replaced, current, decision.new_bodies())
    versions.confirm(connection, decision.confirmations)
    pages.keep(connection, decision.kept)
    pages.refresh(connection, decision.same, version_times)
    originals, former_copies = folding.dissolve(connection, replaced.keys() & before.keys())
    pages.put(connection, decision.visit.rules.id, decision.replaced, version_times)
    failed = {copy.id for copy in decision.kept if copy.detail}
    unchanged = [copy.id for copy in decision.kept if not copy.detail] + [one.target.id for one in decision.same]
    former_copies += copies_to_fold_again(connection, before, failed, unchanged)

    orphans = {page.id: page for page in former_copies if page.id not in replaced}
    new = {
        page: one.extracted.signature for page, one in replaced.items() if one.state is State.STORED and one.extracted
    }
    # A page that is fetched again goes before its former copies, and so stays their original if it still fits.
    first = {page.id: new[page.id] for page in originals if page.id in new}
    chosen = (connection, first | new | orphans, decision.visit.proposals, settings)
    folds, regrouped, repeats = folding.fold_each(*chosen) if before else folding.fold_all(*chosen)

    kept = {copy.id for copy in decision.kept} | decision.purged
    checks.save(connection, list(_checks_of(decision.results, kept)))
    lifted = score_mirrors(connection, decision.results, folds) if settings.detect_mirrors else []
    results = without_void_refusals(connection, decision.results)
    altered = [one.target.id for one in decision.same + decision.replaced if _is_altered(one, before)]
    changed = {*orphans, *before, *regrouped}
    return WrittenPages(decision.visit, results, repeats, changed, kept, lifted, set(version_times), altered)


def _is_altered(new: PageResult, before: Mapping[str, StoredPage]) -> bool:
    if (old := before.get(new.target.id)) is None:
        return False
    same_text = old.text_hash == (new.extracted and new.extracted.text_hash)
    same_kind = (new.state is State.STORED) == (old.state in DOCUMENT_STATES)
    moved = new.state is State.REDIRECTED and old.state != State.REDIRECTED
    return not (same_text and same_kind) or moved or page_links.has_other_links(new, old)


def _checks_of(results: Iterable[ParsedPageResult], kept: Container[str]) -> Iterator[PageCheck]:
    for result in results:
        previous = result.target.previous
        if isinstance(result, NotModified) and previous:
            validators = previous.validators
        elif isinstance(result, PageResult) and result.target.id not in kept:
            validators = result.validators
            if previous and previous.validators.last_modified == WITHHELD and _may_still_be_a_wall(result, previous):
                validators = Validators(validators.etag, WITHHELD)
        else:
            continue
        if previous or validators != Validators():
            yield PageCheck(result.target.id, change_history(result), validators.etag, validators.last_modified)


def _may_still_be_a_wall(result: PageResult, previous: PreviousFetch) -> bool:
    return result.gist is not None or (result.extracted is not None and result.extracted.text_hash == previous.digest)
