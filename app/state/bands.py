"""Owns `bands`, the index of duplicates. Each band belongs to the first document that had it.

Pages can share a band only if they share a title or a heading. So the first page with such a name claims one key for
its whole group of bands, and only later pages with that name have a row for each band that it lacks, but for
the spare ones. Nor does a page with a sketch have a row for its content hash, until another page has that too.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from sqlalchemy import Connection, text

from longline.content.fingerprints.band_groups import groups_of, lacks_a_group, spare_bands
from longline.core.parse_results import Signature
from longline.state.bodies import has_body
from longline.state.db.engine import as_array, as_bytea, as_json
from longline.state.signatures import SIGNATURE, signature_of

_OF_IDS = "url_id = ANY(CAST(:ids AS uuid[]))"
_HOLDERS = text("SELECT band, url_id FROM bands WHERE band = ANY(CAST(:keys AS bigint[]))")
_HOLDERS_AND_THEIR_BANDS = text("""
    SELECT band, url_id, NULL FROM bands WHERE band = ANY(CAST(:keys AS bigint[]))
    UNION ALL SELECT band, url_id, (SELECT bands FROM pages WHERE url_id = b.url_id)
    FROM bands b WHERE band = ANY(CAST(:groups AS bigint[]))
""")
_SIGNATURES = text(f"SELECT {SIGNATURE}, p.copy_keys FROM pages p WHERE {_OF_IDS}")
# In the order of the key: of two copies that are stored at once, the second waits here and then sees the first.
_CLAIM = text("""
    WITH won AS (
        INSERT INTO bands SELECT DISTINCT ON (band) band, id
        FROM ROWS FROM (json_to_recordset(:claims) AS (id uuid, keys bigint[])) WITH ORDINALITY AS p(id, keys, place),
             unnest(p.keys) AS band
        ORDER BY band, place ON CONFLICT DO NOTHING RETURNING url_id
    )
    SELECT url_id, count(*) FROM won GROUP BY 1
""")
# It looks at a few, as all of a million pages with one body may be folded into a page with another.
_WITH_SAME_BYTES = text(f"""
    SELECT band, v.url_id FROM json_to_recordset(:pages) AS n(band bigint, hash bytea), LATERAL (
        SELECT url_id FROM versions v WHERE {has_body("v", "n.hash")} AND url_id <> ALL(CAST(:ids AS uuid[])) LIMIT 8) v
    WHERE (SELECT state = 'stored' AND bands[1] = n.band FROM pages WHERE url_id = v.url_id)
""")
_REMOVE = text("""
    DELETE FROM bands b USING json_to_recordset(:rows) AS p(id uuid, keys bigint[])
    WHERE b.band = ANY(p.keys) AND b.url_id = p.id
""")


def owners_of(connection: Connection, signatures: Sequence[Signature]) -> dict[int, Signature]:
    """The document to which each of their bands belongs, if any."""
    holders = holders_of(connection, signatures)
    rows = connection.execute(_SIGNATURES, {"ids": as_array(set(holders.values()))}) if holders else ()
    owners = {row.url_id: signature_of(row) for row in rows}
    return {band: owners[page] for band, page in holders.items() if page in owners}


def holders_of(connection: Connection, pages: Sequence[Signature]) -> dict[int, str]:
    """By band, for those of these pages."""
    wanted = {band for page in pages for band in page.bands}
    grouped = [pair for page in pages for pair in groups_of(page).items()]
    groups = {key for key, _ in grouped}
    by_group, by_band = dict[int, tuple[str, Collection[int]]](), dict[int, str]()
    parameters = {"keys": as_array(wanted), "groups": as_array(groups)}
    for key, holder, own in connection.execute(_HOLDERS_AND_THEIR_BANDS, parameters):
        if key in groups:
            by_group[key] = holder, set(own or ())
        else:
            by_band[key] = holder
    for key, group in grouped:
        holder, own = by_group.get(key, ("", ()))
        for band in group:
            if band in own:
                by_band.setdefault(band, holder)  # a row of its own is the older claim
    return by_band


def holders_of_keys(connection: Connection, keys: Iterable[int]) -> dict[int, str]:
    return dict(connection.execute(_HOLDERS, {"keys": as_array(set(keys))}).all())


def claim(connection: Connection, pages: Sequence[Signature]) -> list[Signature]:
    """For pages that are written with these signatures. The earlier page wins. Gives those that lost a band."""
    if not pages:
        return []
    if not any(map(lacks_a_group, pages)):  # such a page would not find the others behind their group's key
        claim_keys(connection, {page.id: list(groups_of(page)) for page in pages})
    claim_keys(connection, _earlier_with_same_bytes(connection, pages))
    holders, bodies = holders_of(connection, pages), Counter(page.bands[0] for page in pages)
    free = {page.id: {*page.bands}.difference(holders, _rowless(page, bodies[page.bands[0]] > 1)) for page in pages}
    won = claim_keys(connection, free)
    return [
        page
        for page in pages
        if won.get(page.id, 0) < len(free[page.id]) or any(holders.get(band, page.id) != page.id for band in page.bands)
    ]


def _earlier_with_same_bytes(connection: Connection, pages: Sequence[Signature]) -> dict[str, list[int]]:
    """Documents that now need a row for their content hash: read in another way, they share no other band."""
    rows = as_json([{"band": page.bands[0], "hash": as_bytea(page.content_hash)} for page in pages])
    found = connection.execute(_WITH_SAME_BYTES, {"pages": rows, "ids": as_array(page.id for page in pages)})
    return {page: [band] for band, page in found}


def _rowless(page: Signature, has_twin: bool = False) -> list[int]:
    return spare_bands(page) + (page.bands[:1] if page.sketch and not has_twin else [])


def claim_keys(connection: Connection, by_page: Mapping[str, Collection[int]]) -> dict[str, int]:
    """Counts the keys that each page won. The earlier page wins."""
    claims = [{"id": page, "keys": keys} for page, keys in by_page.items() if keys]
    return dict(connection.execute(_CLAIM, {"claims": as_json(claims)}).all()) if claims else {}


def release(connection: Connection, ids: Collection[str]) -> None:
    rows = connection.execute(_SIGNATURES, {"ids": as_array(ids)}) if ids else ()
    keys = {row.url_id: [*(row.bands or ()), *groups_of(signature_of(row)), *(row.copy_keys or ())] for row in rows}
    _remove(connection, keys)


def regroup(connection: Connection, pages: Sequence[Signature]) -> None:
    """Where one of these locked pages has a row for each band of a group, it trades them for the group's key.

    All lose the rows that a new page would not get.
    """
    holders = holders_of_keys(connection, (band for page in pages for band in page.bands))
    whole = {
        page.id: {key: own for key, own in groups_of(page).items() if all(holders.get(b) == page.id for b in own)}
        for page in pages
    }
    claim_keys(connection, {page: list(groups) for page, groups in whole.items()})
    holders = holders_of_keys(connection, (key for groups in whole.values() for key in groups))
    needless = {
        page.id: [band for key, own in whole[page.id].items() if holders.get(key) == page.id for band in own]
        + _rowless(page)
        for page in pages
    }
    _remove(connection, needless)


def _remove(connection: Connection, by_page: Mapping[str, Sequence[int]]) -> None:
    if rows := [{"id": page, "keys": keys} for page, keys in by_page.items() if keys]:
        connection.execute(_REMOVE, {"rows": as_json(rows)})
