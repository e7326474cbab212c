"""Owns `mirrors`: the evidence that a host copies another site, path for path."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, text

from longline.core.stored_values import MirrorEvidence
from longline.core.urls.keys import host_id_of, url_id
from longline.state.db.engine import as_array

_SUSPECTS = text("SELECT host_id FROM mirrors WHERE host_id = ANY(CAST(:hosts AS bigint[]))")
_EVIDENCE = text("SELECT origin, score, marked FROM mirrors WHERE host_id = :host FOR UPDATE")
# Of two hosts that copy each other only one may be the mirror, or a path could be fetched from neither.
_SAVE = text("""
    INSERT INTO mirrors VALUES (
        :host, :origin, :score, :marked AND NOT EXISTS (SELECT FROM mirrors WHERE host_id = :original AND marked))
    ON CONFLICT (host_id) DO UPDATE SET origin = excluded.origin, score = excluded.score, marked = excluded.marked
""")
_MIRRORS_OF = text("SELECT host_id FROM mirrors WHERE marked AND origin = ANY(:origins) ORDER BY 1")
_FORGET = text("DELETE FROM mirrors WHERE host_id = :host")


def suspects_among(connection: Connection, hosts: Collection[int]) -> set[int]:
    return set(connection.scalars(_SUSPECTS, {"hosts": as_array(hosts)}))


def lock(connection: Connection, host: int) -> MirrorEvidence | None:
    row = connection.execute(_EVIDENCE, {"host": host}).first()
    return MirrorEvidence(*row) if row else None


def save(connection: Connection, host: int, evidence: MirrorEvidence) -> None:
    row = evidence._asdict() | {"host": host, "original": host_id_of(url_id(evidence.origin + "/"))}
    connection.execute(_SAVE if evidence.score else _FORGET, row)


def mirrors_of(connection: Connection, origins: Collection[str]) -> Sequence[int]:
    return connection.scalars(_MIRRORS_OF, {"origins": list(origins)}).all()
