"""Owns `host_yields` and `variants`: the evidence by which traps are found."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec import Struct
from sqlalchemy import Connection, Engine, text

from longline.core.urls.keys import id_range
from longline.state.db.engine import as_array, as_json, stream

_LOCK = text("""
    INSERT INTO host_yields AS y (host_id) SELECT unnest(CAST(:hosts AS bigint[]))
    ON CONFLICT (host_id) DO UPDATE SET host_id = y.host_id RETURNING host_id, shapes, phrases
""")
_SAVE = text("""
    WITH added AS (INSERT INTO variants SELECT unnest(CAST(:variants AS uuid[])) ON CONFLICT DO NOTHING)
    UPDATE host_yields y SET shapes = r.shapes, phrases = decode(r.phrases, 'base64')
    FROM json_to_recordset(:rows) AS r(host bigint, shapes text, phrases text)
    WHERE y.host_id = ANY(CAST(:hosts AS bigint[])) AND y.host_id = r.host
""")
_FORGET = text("""
    DELETE FROM variants WHERE id BETWEEN :first AND :last;
    UPDATE host_yields SET phrases = '',
        shapes = CASE WHEN EXISTS (SELECT FROM pages WHERE url_id BETWEEN :first AND :last) THEN shapes END
    WHERE host_id = :host
""")
_LOCK_SHAPES = text("SELECT shapes FROM host_yields WHERE host_id = :host FOR UPDATE")
_SAVE_SHAPES = text("UPDATE host_yields SET shapes = :shapes WHERE host_id = :host")
# The only booleans in the JSON say that a shape is cut or lifted.
_CUTS = "SELECT h.name, y.shapes FROM host_yields y JOIN hosts h ON h.id = y.host_id WHERE y.shapes LIKE '%true%'"
_WITH_CUTS = text(f"{_CUTS} ORDER BY 1")
_OF_HOSTS = text(f"{_CUTS} AND y.host_id = ANY(CAST(:hosts AS bigint[])) ORDER BY 1")
_FETCHED = text("""
    SELECT id FROM variants WHERE id = ANY(CAST(:ids AS uuid[]))
    UNION ALL SELECT url_id FROM pages WHERE url_id = ANY(CAST(:ids AS uuid[])) AND text_hash IS NOT NULL
""")
# A URL that was skipped on a mirror has links, its original's, and no page.
_PARENTS = text("""
    SELECT id, stale IS TRUE, url FROM urls u LEFT JOIN LATERAL (
        SELECT url_id, stale FROM pages WHERE url_id = u.id OFFSET 0) p ON true
    WHERE id = ANY(CAST(:ids AS uuid[]))
      AND (p.url_id IS NOT NULL OR (SELECT true FROM members WHERE url_id = u.id AND reason = 'mirror' LIMIT 1))
""")


class HostYields(Struct, frozen=True):
    host: int
    shapes: str | None  # what each of its URL shapes has yielded, as JSON
    phrases: bytes  # hashes of what its pages said last


def lock(connection: Connection, hosts: Collection[int]) -> list[HostYields]:
    """In the order given."""
    return [HostYields(*row) for row in connection.execute(_LOCK, {"hosts": as_array(hosts)})]


def save(connection: Connection, yields: Sequence[HostYields], variants: Collection[str]) -> None:
    """`variants` are the ids that fetched URLs would have without one of their parameters."""
    hosts = as_array(own.host for own in yields)
    connection.execute(_SAVE, {"hosts": hosts, "rows": as_json(yields), "variants": as_array(variants)})


def forget(connection: Connection, host: int) -> None:
    """After some of its pages were erased, which must not seem to say nothing new when they are fetched again."""
    first, last = id_range(host)
    connection.execute(_FORGET, {"host": host, "first": first, "last": last})


def lock_shapes(connection: Connection, host: int) -> str | None:
    return connection.execute(_LOCK_SHAPES, {"host": host}).scalar_one_or_none()


def save_shapes(connection: Connection, host: int, shapes: str) -> None:
    connection.execute(_SAVE_SHAPES, {"host": host, "shapes": shapes})


def shapes_with_cuts(engine: Engine) -> Iterator[tuple[str, str]]:
    """Each with its host's name."""
    return ((row.name, row.shapes) for row in stream(engine, _WITH_CUTS, {}))


def shapes_of(connection: Connection, hosts: Iterable[int]) -> list[tuple[str, str]]:
    """The same for some hosts."""
    return [(row.name, row.shapes) for row in connection.execute(_OF_HOSTS, {"hosts": as_array(hosts)})]


def fetched_before(connection: Connection, ids: Collection[str]) -> set[str]:
    """Those of these URLs that were fetched, as they are or with a parameter more."""
    return set(connection.scalars(_FETCHED, {"ids": as_array(ids)})) if ids else set()


def staleness_of(connection: Connection, ids: Collection[str]) -> dict[str, tuple[bool, str | None]]:
    """For each page, whether it said nothing new, and its URL."""
    return {page: (stale, url) for page, stale, url in connection.execute(_PARENTS, {"ids": as_array(ids)})}
