"""Folds copies into their originals. Only originals are in the index, and each band belongs to the first that had it,
so a page is compared with a few others at most, however many share its template."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace
from sqlalchemy import Connection

from longline.content.fingerprints.minhash import DEFAULT_THRESHOLD, match
from longline.core.parse_results import Fold, Signature
from longline.core.reasons import Reason
from longline.core.settings.model import Settings
from longline.state import bands, pages


def propose(connection: Connection, signatures: Sequence[Signature], settings: Settings) -> list[Fold]:
    """The pages that are copies of others in the index. It only reads, and so holds no lock."""
    owners = bands.owners_of(connection, signatures) if signatures else {}
    folds: list[Fold] = []
    folded_into: dict[str, Signature] = {}
    for page in signatures:
        found = (folded_into.get(owners[band].id, owners[band]) for band in page.bands if band in owners)
        candidates = {other.id: other for other in found if other.id != page.id}
        if matches := [fold for other in candidates.values() if (fold := _compare(page, other, settings))]:
            folds.append(max(matches, key=lambda fold: (fold.reason is Reason.EXACT_DUPLICATE, fold.similarity)))
            folded_into[page.id] = candidates[folds[-1].original]
    # A page that has just been folded cannot be an original.
    return [fold for fold in folds if fold.original not in folded_into]


def fold_all(
    connection: Connection, signatures: Mapping[str, Signature], proposals: Sequence[Fold], settings: Settings
) -> tuple[list[Fold], list[str]]:
    """Decides about pages that are written as originals and are not in the index yet.

    Returns the folds made, and the pages that were looked at again as rel=canonical named a better original.
    """
    folds = _fold(connection, signatures.values(), proposals, settings)
    if not folds:
        return [], []
    named = pages.canonicals_of(connection, {done.original for done in folds})
    successors = {
        done.original: done.id
        for done in folds
        if (named.get(done.original) or signatures[done.id].canonical) == done.id
    }
    originals, duplicates = dissolve(connection, successors)
    chosen = set(successors.values())
    group = sorted(duplicates + originals, key=lambda page: page.id not in chosen)
    _fold(connection, [replace(one, canonical=one.id) if one.id in chosen else one for one in group], [], settings)
    return folds, [page.id for page in group]


def dissolve(connection: Connection, ids: Collection[str]) -> tuple[list[Signature], list[Signature]]:
    """Takes those of the pages that are originals out of the index. Returns them, and their former duplicates.

    Both need folding again, which makes the first duplicate that fits the new original of the others.
    """
    if not ids:
        return [], []
    originals = pages.lock_originals(connection, ids)
    bands.release(connection, [page.id for page in originals])
    return originals, pages.unfold(connection, [page.id for page in originals])


def _fold(
    connection: Connection, signatures: Iterable[Signature], proposals: Sequence[Fold], settings: Settings
) -> list[Fold]:
    waiting = {page.id: page for page in sorted(signatures, key=_claim_to_be_original)}
    folds = pages.fold(connection, [proposal for proposal in proposals if proposal.id in waiting])
    for done in folds:
        del waiting[done.id]
    if not waiting:
        return folds
    won = bands.claim(connection, waiting.values())
    contested = [page for page in waiting.values() if won.get(page.id, 0) < len(page.bands)]
    late = pages.fold(connection, propose(connection, contested, settings))
    bands.release(connection, [done.id for done in late])
    return folds + late


def _claim_to_be_original(page: Signature) -> int:
    """Lowest first: a page that names itself as canonical, one that names none, one that names another."""
    return 0 if page.canonical == page.id else 1 if page.canonical is None else 2


def _compare(page: Signature, other: Signature, settings: Settings) -> Fold | None:
    if page.content_hash == other.content_hash:
        return Fold(page.id, other.id, other.content_hash, 1.0, Reason.EXACT_DUPLICATE)
    if settings.near_duplicates and page.sketch and other.sketch:
        similarity = match(page.sketch, other.sketch, settings.near_duplicate_threshold or DEFAULT_THRESHOLD)
        if similarity is not None:
            return Fold(page.id, other.id, other.content_hash, similarity, Reason.NEAR_DUPLICATE)
    return None
