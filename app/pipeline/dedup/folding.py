"""Folds copies into their originals. Only originals are in the index, and each band belongs to the first that had it,
so a page is compared with a few others at most, however many share its template."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection, text

from longline.content.fingerprints.minhash import DEFAULT_THRESHOLD, match
from longline.core.outcomes import Fold, Print
from longline.core.settings.model import Settings
from longline.state.db.engine import as_array, as_bytea, as_json

_PRINT = "p.url_id, p.content_hash, p.bands, p.sketch, p.canonical"
_OWNERS = text(f"""
    SELECT b.owned, {_PRINT}
    FROM (SELECT url_id, array_agg(band) AS owned FROM bands WHERE band = ANY(CAST(:bands AS bigint[])) GROUP BY 1) b
    JOIN pages p USING (url_id)
""")
# In the order of the key: of two copies that are stored at once, the second waits here and then sees the first.
_CLAIM_BANDS = text("""
    WITH won AS (
        INSERT INTO bands SELECT DISTINCT ON (band) band, id
        FROM ROWS FROM (json_to_recordset(:prints) AS (id uuid, bands bigint[])) WITH ORDINALITY AS p(id, bands, place),
             unnest(p.bands) AS band
        ORDER BY band, place ON CONFLICT DO NOTHING RETURNING url_id
    )
    SELECT url_id, count(*) FROM won GROUP BY 1
""")
# A fold holds only if its original is still an original, and still the page that was compared.
_FOLD = text("""
    UPDATE pages p SET state = 'duplicate', reason = f.reason, original = f.original, similarity = f.similarity
    FROM json_to_recordset(:folds) AS f(id uuid, original uuid, hash bytea, similarity real, reason text),
         LATERAL (SELECT FROM pages o WHERE o.url_id = f.original AND o.state = 'stored' AND o.content_hash = f.hash
                  FOR SHARE) AS still
    WHERE p.url_id = f.id RETURNING p.url_id
""")
_RELEASE_BANDS = text("""
    DELETE FROM bands b USING pages p
    WHERE p.url_id = ANY(CAST(:ids AS uuid[])) AND b.band = ANY(p.bands) AND b.url_id = p.url_id
""")
_LOCK_ORIGINALS = text(f"""
    SELECT {_PRINT} FROM pages p WHERE url_id = ANY(CAST(:ids AS uuid[])) AND state = 'stored' ORDER BY 1 FOR UPDATE
""")
_UNFOLD = text(f"""
    WITH freed AS (
        UPDATE pages SET state = 'stored', reason = NULL, original = NULL, similarity = NULL
        WHERE original = ANY(CAST(:ids AS uuid[])) RETURNING *
    )
    SELECT {_PRINT} FROM freed p ORDER BY p.version_at, p.url_id
""")


def propose(connection: Connection, prints: Sequence[Print], settings: Settings) -> list[Fold]:
    """The pages that are copies of others in the index. It only reads, and so holds no lock."""
    if not prints:
        return []
    owners: dict[int, Print] = {}
    for owned, *columns in connection.execute(_OWNERS, {"bands": as_array(b for page in prints for b in page.bands)}):
        owners.update(dict.fromkeys(owned, Print(*columns)))
    folds: list[Fold] = []
    folded_into: dict[str, Print] = {}
    for page in prints:
        found = (folded_into.get(owners[band].id, owners[band]) for band in page.bands if band in owners)
        candidates = {other.id: other for other in found if other.id != page.id}
        matches = [fold for other in candidates.values() if (fold := _compare(page, other, settings))]
        if matches:
            folds.append(max(matches, key=lambda fold: (fold.reason == "exact_duplicate", fold.similarity)))
            folded_into[page.id] = candidates[folds[-1].original]
    # A page that has just been folded cannot be an original.
    return [fold for fold in folds if fold.original not in folded_into]


def fold(connection: Connection, prints: Sequence[Print], proposals: Sequence[Fold], settings: Settings) -> list[Fold]:
    """Decides about pages that are written as originals and are not in the index yet. Returns the folds made."""
    waiting = {page.id: page for page in sorted(prints, key=_claim_to_be_original)}
    folds = _apply(connection, [proposal for proposal in proposals if proposal.id in waiting])
    for done in folds:
        del waiting[done.id]
    if not waiting:
        return folds
    claims = [{"id": page.id, "bands": page.bands} for page in waiting.values()]
    won: dict[str, int] = dict(connection.execute(_CLAIM_BANDS, {"prints": as_json(claims)}).all())
    contested = [page for page in waiting.values() if won.get(page.id, 0) < len(page.bands)]
    late = _apply(connection, propose(connection, contested, settings))
    if late:
        connection.execute(_RELEASE_BANDS, {"ids": as_array(done.id for done in late)})
    return folds + late


def dissolve(connection: Connection, ids: Collection[str]) -> tuple[list[Print], list[Print]]:
    """Takes those of the pages that are originals out of the index. Returns them, and their former duplicates.

    Both need `fold` again, which makes the first duplicate that fits the new original of the others.
    """
    if not ids:
        return [], []
    originals = [Print(*row) for row in connection.execute(_LOCK_ORIGINALS, {"ids": as_array(ids)})]
    key = {"ids": as_array(page.id for page in originals)}
    connection.execute(_RELEASE_BANDS, key)
    return originals, [Print(*row) for row in connection.execute(_UNFOLD, key)]


def prefer_canonical(
    connection: Connection, folds: Sequence[Fold], prints: Mapping[str, Print], settings: Settings
) -> list[str]:
    """Lets a copy that rel=canonical names take its original's place. Returns the pages that were looked at again."""
    if not folds:
        return []
    named = _canonicals(connection, {done.original for done in folds})
    usurped = {
        done.original: done.id
        for done in folds
        if named.get(done.original) != done.original
        and (
            named.get(done.original) == done.id
            or (prints[done.id].canonical == done.id and not named.get(done.original))
        )
    }
    originals, duplicates = dissolve(connection, usurped)
    heirs = set(usurped.values())
    group = sorted(duplicates + originals, key=lambda page: page.id not in heirs)
    fold(connection, [_as_canonical(page) if page.id in heirs else page for page in group], [], settings)
    return [page.id for page in group]


def _canonicals(connection: Connection, ids: Collection[str]) -> dict[str, str | None]:
    query = text("SELECT url_id, canonical FROM pages WHERE url_id = ANY(CAST(:ids AS uuid[]))")
    return dict(connection.execute(query, {"ids": as_array(ids)}).all())


def _as_canonical(page: Print) -> Print:
    return Print(page.id, page.content_hash, page.bands, page.sketch, page.id)


def _claim_to_be_original(page: Print) -> int:
    """Lowest first: a page that names itself as canonical, one that names none, one that names another."""
    return 0 if page.canonical == page.id else 1 if page.canonical is None else 2


def _compare(page: Print, other: Print, settings: Settings) -> Fold | None:
    if page.content_hash == other.content_hash:
        return Fold(page.id, other.id, other.content_hash, 1.0, "exact_duplicate")
    if settings.near_duplicates and page.sketch and other.sketch:
        similarity = match(page.sketch, other.sketch, settings.near_duplicate_threshold or DEFAULT_THRESHOLD)
        if similarity is not None:
            return Fold(page.id, other.id, other.content_hash, similarity, "near_duplicate")
    return None


def _apply(connection: Connection, folds: Sequence[Fold]) -> list[Fold]:
    if not folds:
        return []
    rows = [
        {
            "id": f.id,
            "original": f.original,
            "hash": as_bytea(f.original_hash),
            "similarity": f.similarity,
            "reason": f.reason,
        }
        for f in folds
    ]
    made = set(connection.scalars(_FOLD, {"folds": as_json(rows)}))
    return [done for done in folds if done.id in made]
