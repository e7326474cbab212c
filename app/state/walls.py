"""Owns `walls` and `held_urls`: the answers that are not believed, and the evidence on them."""

import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

import msgspec
from sqlalchemy import Connection, text

from longline.core.urls.keys import id_range
from longline.core.walls import Hold, Wall, WallKind
from longline.state.batches import batch_filter
from longline.state.db.engine import as_array, as_json
from longline.state.db.locks import WALL_LOCK, take_lock

_MOST_WALLS = 50  # of a host, that a new answer is compared with
_SAMPLE = 200
_OF_IDS = "url_id = ANY(CAST(:ids AS uuid[]))"
_DOCUMENT = "p.state IN ('stored', 'duplicate')"
_OF_HOST = "p.url_id BETWEEN CAST(:first AS uuid) AND CAST(:last AS uuid)"
_IN_BATCH = """(SELECT true FROM members m JOIN batches b ON b.id = m.batch_id
    WHERE m.url_id = p.url_id AND m.reached AND NOT b.cancelled AND coalesce(b.id = :batch, true) LIMIT 1)"""

_WALLED = text("SELECT DISTINCT host_id FROM walls WHERE host_id = ANY(CAST(:hosts AS bigint[]))")
_LOAD = text(f"""
    (SELECT evidence FROM walls WHERE host_id = :host
     ORDER BY phase = 'standing' DESC, began_at DESC LIMIT {_MOST_WALLS})
    UNION SELECT evidence FROM walls WHERE id = ANY(CAST(:ids AS uuid[]))
""")
_SAVE = text("""
    INSERT INTO walls SELECT * FROM json_populate_recordset(CAST(NULL AS walls), :walls)
    ON CONFLICT (id) DO UPDATE SET phase = excluded.phase, size = excluded.size, ended_at = excluded.ended_at,
        probe_at = excluded.probe_at, evidence = excluded.evidence
    WHERE walls.evidence <> excluded.evidence
""")
_REMOVE = text("""
    WITH freed AS (DELETE FROM held_urls WHERE wall = :wall) DELETE FROM walls WHERE id = :wall
""")
_HOLDS = text(f"SELECT url_id, wall, cleared, rounds FROM held_urls WHERE {_OF_IDS}")
_KIND = text("SELECT kind FROM held_urls JOIN walls ON id = wall WHERE url_id = :url AND phase <> 'accepted'")
_HOLD = text("""
    INSERT INTO held_urls SELECT * FROM json_to_recordset(:holds) AS h(url_id uuid, wall uuid, cleared bool, rounds int)
    ON CONFLICT (url_id) DO UPDATE SET
        wall = excluded.wall, cleared = excluded.cleared, rounds = excluded.rounds, asked_at = now()
""")
_RELEASE = text(f"DELETE FROM held_urls WHERE {_OF_IDS}")
_CLEAR = text(f"""
    UPDATE held_urls h SET cleared = true, rounds = rounds + 1 WHERE wall = :wall AND NOT cleared
      AND (:new_too OR (SELECT {_DOCUMENT} FROM pages p WHERE p.url_id = h.url_id))
    RETURNING url_id
""")
_DOUBT_AGAIN = text("UPDATE held_urls SET cleared = false WHERE wall = :wall AND cleared")
_HELD = text("SELECT url_id FROM held_urls WHERE wall = :wall")
_NEXT_PROBE = text("""
    UPDATE held_urls SET asked_at = now()
    WHERE url_id = (SELECT url_id FROM held_urls WHERE wall = :wall ORDER BY asked_at LIMIT 1) RETURNING url_id
""")
_LATEST_URL = text("""
    SELECT url FROM urls WHERE id = (SELECT url_id FROM held_urls WHERE wall = :wall ORDER BY asked_at DESC LIMIT 1)
""")
_DUE = text("""
    (SELECT host_id, id FROM walls WHERE probe_at <= now() LIMIT 100)
    UNION (SELECT host_id, id FROM walls
           WHERE coalesce(ended_at, began_at) <= now() - make_interval(secs => :patience) LIMIT 100)
""")
_OF_BATCHES = text("""
    SELECT host_id, id FROM walls w
    WHERE size > 0 AND EXISTS (SELECT FROM lanes WHERE host_id = w.host_id AND (:all OR batch_id = ANY(:batches)))
""")
_IDS_OF_HOST = text("SELECT id FROM walls WHERE host_id = :host")
_COUNT_DOCUMENTS = text(f"""
    SELECT count(*) FROM (SELECT FROM pages p WHERE {_OF_HOST} AND {_DOCUMENT} AND {_IN_BATCH} LIMIT :most) found
""")
# Ids are hashes, so those that follow a random one are a random sample.
_CANDIDATES = f"""
    (SELECT p.url_id, (SELECT url FROM urls WHERE id = p.url_id) FROM pages p
     WHERE p.url_id BETWEEN CAST(:{{}} AS uuid) AND CAST(:{{}} AS uuid) AND {_DOCUMENT} AND {_IN_BATCH}
       AND p.url_id <> ALL(CAST(:except AS uuid[]))
       AND NOT EXISTS (SELECT FROM held_urls WHERE url_id = p.url_id AND wall = :wall)
     ORDER BY p.url_id LIMIT {_SAMPLE})
"""
_SAMPLE_DOCUMENTS = text(
    f"{_CANDIDATES.format('start', 'last')} UNION ALL {_CANDIDATES.format('first', 'start')} LIMIT {_SAMPLE}"
)
_JUST_STORED = text(f"""
    SELECT p.url_id, p.location FROM pages p
    WHERE {_OF_HOST} AND ({_DOCUMENT} OR p.state = 'redirected') AND p.version_at > CAST(:at AS timestamptz)
      AND NOT EXISTS (SELECT FROM members WHERE url_id = p.url_id AND depth = 0)
      AND NOT EXISTS (SELECT FROM versions WHERE url_id = p.url_id AND fetched_at <= CAST(:at AS timestamptz))
    ORDER BY p.version_at DESC LIMIT 200
""")


def walled_among(connection: Connection, hosts: Collection[int]) -> set[int]:
    return set(connection.scalars(_WALLED, {"hosts": as_array(hosts)}))


def lock_host(connection: Connection, host: int) -> None:
    take_lock(connection, WALL_LOCK, host % 2**31)


def load(connection: Connection, host: int, also: Iterable[str] = ()) -> dict[str, Wall]:
    """The host's latest walls, and `also` these. The caller has locked it."""
    rows = connection.scalars(_LOAD, {"host": host, "ids": as_array(also)})
    return {wall.id: wall for wall in (msgspec.json.decode(row, type=Wall) for row in rows)}


def save(connection: Connection, walls: Sequence[Wall]) -> None:
    columns = ("id", "phase", "description", "size", "began_at", "ended_at", "probe_at")
    rows = [
        {name: getattr(wall, name) for name in columns}
        | {"host_id": wall.host, "kind": wall.likeness.kind, "evidence": as_json(wall)}
        for wall in walls
    ]
    if rows:
        connection.execute(_SAVE, {"walls": as_json(rows)})


def remove(connection: Connection, wall: str) -> None:
    connection.execute(_REMOVE, {"wall": wall})


def holds_of(connection: Connection, ids: Collection[str]) -> dict[str, Hold]:
    return {page: Hold(*hold) for page, *hold in connection.execute(_HOLDS, {"ids": as_array(ids)})}


def kind_holding(connection: Connection, url_id: str) -> WallKind | None:
    kind = connection.scalar(_KIND, {"url": url_id})
    return WallKind(kind) if kind else None


def change_holds(connection: Connection, released: Collection[str], held: Mapping[str, Hold]) -> None:
    if released:
        connection.execute(_RELEASE, {"ids": as_array(released)})
    if held:
        connection.execute(_HOLD, {"holds": as_json([{"url_id": page, **one._asdict()} for page, one in held.items()])})


def clear(connection: Connection, wall: str, *, new_too: bool) -> Sequence[str]:
    """Gives the documents that were not cleared before, and perhaps the URLs with no older copy."""
    return connection.scalars(_CLEAR, {"wall": wall, "new_too": new_too}).all()


def doubt_again(connection: Connection, wall: str) -> None:
    connection.execute(_DOUBT_AGAIN, {"wall": wall})


def held_by(connection: Connection, wall: str) -> Sequence[str]:
    return connection.scalars(_HELD, {"wall": wall}).all()


def take_probe(connection: Connection, wall: str) -> Sequence[str]:
    """The held URL whose turn it is, if there is any."""
    return connection.scalars(_NEXT_PROBE, {"wall": wall}).all()


def latest_url(connection: Connection, wall: str) -> str:
    return connection.scalar(_LATEST_URL, {"wall": wall}) or ""


def due(connection: Connection, patience: float) -> Sequence[tuple[int, str]]:
    """The hosts and ids of some walls that are due for a probe, or as old as our patience."""
    return connection.execute(_DUE, {"patience": patience}).all()


def of_batches(connection: Connection, batches: Sequence[int] | None) -> Sequence[tuple[int, str]]:
    return connection.execute(_OF_BATCHES, batch_filter(batches)).all()


def ids_of_host(connection: Connection, host: int) -> Sequence[str]:
    return connection.scalars(_IDS_OF_HOST, {"host": host}).all()


def count_documents(connection: Connection, host: int, batch: int | None, most: int) -> int:
    return int(connection.scalar(_COUNT_DOCUMENTS, _range_of(host) | {"batch": batch, "most": most}))


def sample_documents(connection: Connection, wall: Wall, batch: int | None, but: Collection[str]) -> dict[str, str]:
    """URLs by id, in a random order, of documents of its host that the wall does not hold."""
    span = _range_of(wall.host)
    choice = {"start": span["first"][:16] + uuid.uuid5(uuid.UUID(wall.id), str(len(but))).hex[:16], "batch": batch}
    return dict(connection.execute(_SAMPLE_DOCUMENTS, span | choice | {"wall": wall.id, "except": as_array(but)}).all())


def first_stored_since(connection: Connection, host: int, moment: datetime) -> dict[str, str | None]:
    """The latest new documents and redirects, less seeds, each with where it leads."""
    return dict(connection.execute(_JUST_STORED, _range_of(host) | {"at": moment}).all())


def _range_of(host: int) -> dict[str, str]:
    return dict(zip(("first", "last"), id_range(host), strict=True))
