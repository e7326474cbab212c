"""Owns `bands`, the index of duplicates. Each band belongs to the first document that had it."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from sqlalchemy import Connection, text

from longline.core.parse_results import Signature
from longline.state.db.engine import as_array, as_json
from longline.state.pages import SIGNATURE

_OWNERS = text(f"""
    SELECT b.owned, {SIGNATURE}
    FROM (SELECT url_id, array_agg(band) AS owned FROM bands WHERE band = ANY(CAST(:bands AS bigint[])) GROUP BY 1) b
    JOIN pages p USING (url_id)
""")
_HOLDERS = text("SELECT band, url_id FROM bands WHERE band = ANY(CAST(:bands AS bigint[]))")
# In the order of the key: of two copies that are stored at once, the second waits here and then sees the first.
_CLAIM = text("""
    WITH won AS (
        INSERT INTO bands SELECT DISTINCT ON (band) band, id
        FROM ROWS FROM (json_to_recordset(:claims) AS (id uuid, bands bigint[])) WITH ORDINALITY AS p(id, bands, place),
             unnest(p.bands) AS band
        ORDER BY band, place ON CONFLICT DO NOTHING RETURNING url_id
    )
    SELECT url_id, count(*) FROM won GROUP BY 1
""")
_RELEASE = text("""
    DELETE FROM bands b USING pages p
    WHERE p.url_id = ANY(CAST(:ids AS uuid[])) AND b.band = ANY(p.bands || p.copy_keys) AND b.url_id = p.url_id
""")


def owners_of(connection: Connection, signatures: Sequence[Signature]) -> dict[int, Signature]:
    """The document to which each of their bands belongs, if any."""
    owners: dict[int, Signature] = {}
    for owned, *columns in connection.execute(_OWNERS, {"bands": as_array(b for s in signatures for b in s.bands)}):
        owners.update(dict.fromkeys(owned, Signature(*columns)))
    return owners


def holders_of(connection: Connection, bands: Iterable[int]) -> dict[int, str]:
    return dict(connection.execute(_HOLDERS, {"bands": as_array(set(bands))}).all())


def claim(connection: Connection, by_page: Mapping[str, Sequence[int]]) -> dict[str, int]:
    """Counts the bands that each page won. The earlier page wins."""
    claims = [{"id": page, "bands": bands} for page, bands in by_page.items()]
    return dict(connection.execute(_CLAIM, {"claims": as_json(claims)}).all()) if claims else {}


def release(connection: Connection, ids: Collection[str]) -> None:
    if ids:
        connection.execute(_RELEASE, {"ids": as_array(ids)})
