"""Owns `bands`, the index of duplicates. Each band belongs to the first original that had it."""

from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import Connection, text

from longline.core.parse_results import Signature
from longline.state.db.engine import as_array, as_json
from longline.state.pages import SIGNATURE

_OWNERS = text(f"""
    SELECT b.owned, {SIGNATURE}
    FROM (SELECT url_id, array_agg(band) AS owned FROM bands WHERE band = ANY(CAST(:bands AS bigint[])) GROUP BY 1) b
    JOIN pages p USING (url_id)
""")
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
    WHERE p.url_id = ANY(CAST(:ids AS uuid[])) AND b.band = ANY(p.bands) AND b.url_id = p.url_id
""")


def owners_of(connection: Connection, signatures: Sequence[Signature]) -> dict[int, Signature]:
    """The original to which each of their bands belongs, if any."""
    owners: dict[int, Signature] = {}
    for owned, *columns in connection.execute(_OWNERS, {"bands": as_array(b for s in signatures for b in s.bands)}):
        owners.update(dict.fromkeys(owned, Signature(*columns)))
    return owners


def claim(connection: Connection, signatures: Iterable[Signature]) -> dict[str, int]:
    """Counts the bands that each page won. The earlier page wins."""
    claims = [{"id": page.id, "bands": page.bands} for page in signatures]
    return dict(connection.execute(_CLAIM, {"claims": as_json(claims)}).all())


def release(connection: Connection, ids: Collection[str]) -> None:
    if ids:
        connection.execute(_RELEASE, {"ids": as_array(ids)})
