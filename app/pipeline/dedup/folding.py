"""Folds copies into their originals. Only documents are in the index, and each band belongs to the first that had it,
so a page is compared with a few others at most, however many share its template."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from longline.core.parse_results import Fold, Signature
from longline.core.reasons import Reason
from longline.core.settings.batch_settings import NO_SETTINGS, BatchSettings, read_with
from longline.core.settings.model import Settings
from longline.pipeline.dedup.comparison import Findings, compare
from longline.pipeline.policies.fold_rule import likeness
from longline.state import bands, copies, pages
from longline.state.page_readers import readers_of


class Folded(NamedTuple):
    folds: list[Fold]
    regrouped: list[str]  # pages that were looked at again, as rel=canonical named a better original
    repeats: set[str]  # near copies, folded or not, of a page on their own host


def propose(connection: Connection, signatures: Sequence[Signature], settings: Settings) -> list[Fold]:
    """The pages that look like copies of others in the index. It only reads, and so holds no lock."""
    owners = bands.owners_of(connection, signatures) if signatures else {}
    folds = []
    for page in signatures:
        candidates = {owners[band].id: owners[band] for band in page.bands if band in owners}
        matches = [
            Fold(page.id, other.id, other.content_hash, found.similarity, found.reason)
            for other in candidates.values()
            if other.id != page.id and (found := likeness(page, other, settings)) and found.reason
        ]
        if matches:
            folds.append(max(matches, key=lambda fold: (fold.reason is Reason.EXACT_DUPLICATE, fold.similarity)))
    return folds


def fold_each(
    connection: Connection,
    signatures: Mapping[str, Signature],
    proposals: Sequence[Fold],
    settings: Settings,
    flags: BatchSettings = NO_SETTINGS,
) -> Folded:
    """As `fold_all`, for pages that various batches may have stored. Each is folded as its own batch asks."""
    groups: dict[tuple[bool, float | None], tuple[Settings, dict[str, Signature]]] = {}
    readers = readers_of(connection, signatures) if signatures else {}
    for page, signature in signatures.items():
        own = read_with(settings, readers.get(page, NO_SETTINGS), flags)
        groups.setdefault((own.near_duplicates, own.near_duplicate_threshold), (own, {}))[1][page] = signature
    total = Folded([], [], set())
    for own, group in groups.values():
        folds, regrouped, repeats = fold_all(connection, group, proposals, own)
        total = Folded(total.folds + folds, total.regrouped + regrouped, total.repeats | repeats)
    return total


def fold_all(
    connection: Connection, signatures: Mapping[str, Signature], proposals: Sequence[Fold], settings: Settings
) -> Folded:
    """Decides about pages that are written as originals and are not in the index yet. The first has the best claim."""
    first = found = _fold(connection, signatures.values(), proposals, settings)
    regrouped: list[str] = []
    named, settled = set(found.unfolded), set[str]()
    while successors := _successors(connection, found.folds, settled):
        chosen = set(successors.values())
        originals, dependants = dissolve(connection, successors)
        group = [replace(one, canonical=one.id) if one.id in chosen else one for one in dependants + originals]
        found = _fold(connection, sorted(group, key=lambda page: page.id not in chosen), [], settings)
        regrouped += [page.id for page in group]
        named |= chosen
        settled.update(chosen, successors)
    # These were only similar to some other page, until the one that they name as canonical came.
    waiting, dependants = dissolve(connection, copies.similar_pages_naming(connection, named))
    _fold(connection, waiting + dependants, [], settings)
    return Folded(first.folds, regrouped + [page.id for page in waiting + dependants], first.repeats)


def dissolve(connection: Connection, ids: Collection[str]) -> tuple[list[Signature], list[Signature]]:
    """Takes those of the pages that are documents out of the index, with all that is folded into them or similar.

    Returns the two kinds, each with the best claim first. All need folding again, which finds each group a new head.
    """
    originals = pages.lock_originals(connection, ids) if ids else []
    given, dependants, level = {page.id for page in originals}, list[Signature](), originals
    while level:
        bands.release(connection, [page.id for page in level])
        level = [page for page in pages.unfold(connection, [page.id for page in level]) if page.id not in given]
        given.update(page.id for page in level)
        dependants += level
    return originals, dependants


def _fold(
    connection: Connection, signatures: Iterable[Signature], proposals: Sequence[Fold], settings: Settings
) -> Findings:
    waiting = {page.id: page for page in sorted(signatures, key=_claim_to_be_original)}
    # A proposal rests on sketches alone, so it is taken only for the same text. The rest get a closer look.
    allowed = (one for one in proposals if settings.near_duplicates or one.reason is Reason.EXACT_DUPLICATE)
    sure = [one for one in allowed if one.id in waiting and one.original not in waiting]
    early = pages.fold(connection, sure, only_same_text=True)
    for done in early:
        del waiting[done.id]
    contested = bands.claim(connection, list(waiting.values()))
    found = compare(connection, contested, settings) if contested else Findings()
    late = pages.fold(connection, found.folds)
    if late:
        bands.release(connection, [done.id for done in late])
        bands.claim(connection, [waiting[page] for page in found.unfolded])  # they may have lost some to those
        bands.claim_keys(connection, found.unfolded)
    pages.note_resemblances(connection, found.resemblances)
    found.folds = early + late
    found.repeats.update(done.id for done in early if done.original[:16] == done.id[:16])
    return found


def _claim_to_be_original(page: Signature) -> int:
    """Lowest first: a page that names itself as canonical, one that names none, one that names another."""
    return 0 if page.canonical == page.id else 1 if page.canonical is None else 2


def _successors(connection: Connection, folds: Sequence[Fold], settled: Collection[str]) -> dict[str, str]:
    """By original, the copy that rel=canonical puts in its place."""
    named = copies.canonicals_of(connection, {page for done in folds for page in (done.id, done.original)})
    return {
        done.original: done.id
        for done in folds
        if (named[done.original] or named[done.id]) == done.id and done.original not in settled
    }
