"""Owns `domains` and `domain_links`: for batches of scope `any`, how domains link to each other, and their budgets."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct
from sqlalchemy import Connection, text

from longline.state.db.engine import as_array, as_json
from longline.state.host_gaps import HAS_ROOM

_ADD_SEEDS = text("""
    INSERT INTO domains (batch_id, id, seed) SELECT :batch, id, true FROM unnest(CAST(:ids AS bigint[])) AS id
    ORDER BY id ON CONFLICT (batch_id, id) DO UPDATE SET seed = true WHERE NOT domains.seed
""")
# Rows that would not change are left out first, as a conflict would lock them.
_COUNT = text("""
    WITH visited AS (
        SELECT * FROM json_to_recordset(:visits) AS v(batch int, domain bigint, pages int, links json)
    ), linked AS (
        INSERT INTO domain_links AS d SELECT batch, domain, l.target, sum(l.weight) FROM visited v, LATERAL (
            SELECT CAST(key AS bigint) AS target, CAST(value AS real) AS weight FROM json_each_text(links)) l
        WHERE pages > 0 OR (
            SELECT true FROM domain_links WHERE (batch_id, source, target) = (batch, domain, l.target)) IS NULL
        GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
        ON CONFLICT (batch_id, source, target) DO UPDATE SET weight = d.weight + excluded.weight
    )
    INSERT INTO domains AS d (batch_id, id, used) SELECT batch, domain, sum(pages) FROM visited
    WHERE (SELECT seed OR pages = 0 FROM domains WHERE (batch_id, id) = (batch, domain)) IS NOT TRUE
    GROUP BY 1, 2 ORDER BY 1, 2
    ON CONFLICT (batch_id, id) DO UPDATE SET used = d.used + excluded.used WHERE NOT d.seed
""")
_WAITING = text(f"""
    SELECT l.host_id, h.domain_id, coalesce(d.used, 0) AS used, coalesce(d.budget, 0) AS budget, d.seed, b.trust_scale
    FROM batches b JOIN lanes l ON l.batch_id = b.id JOIN hosts h ON h.id = l.host_id
    LEFT JOIN domains d ON (d.batch_id, d.id) = (b.id, h.domain_id)
    WHERE b.id = :batch AND l.kind = 'page' AND l.ready_at IS NULL AND {HAS_ROOM}
      AND EXISTS (SELECT FROM frontier f WHERE (f.host_id, f.batch_id, f.kind) = (l.host_id, l.batch_id, l.kind))
      AND NOT EXISTS (SELECT FROM visits v WHERE (v.host_id, v.batch_id) = (l.host_id, l.batch_id))
""")
_REMOVE_BATCH = text("DELETE FROM domains WHERE batch_id = :batch; DELETE FROM domain_links WHERE batch_id = :batch")
_GRAPH = text("""
    SELECT array_agg(source), array_agg(target), array_agg(weight),
           ARRAY(SELECT id FROM domains WHERE batch_id = :batch AND seed)
    FROM domain_links WHERE batch_id = :batch
""")
_GRANT = text("""
    INSERT INTO domains AS d (batch_id, id, budget)
    SELECT :batch, id, budget FROM json_to_recordset(:budgets) AS g(id bigint, budget bigint) ORDER BY id
    ON CONFLICT (batch_id, id) DO UPDATE SET budget = excluded.budget
""")


class DomainVisit(Struct, frozen=True):
    batch: int
    domain: int
    pages: int
    links: Mapping[int, float]  # the weight of those to each other domain


class WaitingHost(NamedTuple):
    """A host whose queue of pages sleeps though it has work, with its domain's account."""

    host: int
    domain: int
    used: int
    budget: int
    seed: bool | None
    trust_scale: float


def add_seed_domains(connection: Connection, batch: int, domains: Collection[int]) -> None:
    connection.execute(_ADD_SEEDS, {"batch": batch, "ids": as_array(domains)})


def count_visits(connection: Connection, visits: Sequence[DomainVisit]) -> None:
    """Spends the domains' budgets, and adds weight to their links. One of no pages adds only links that are new."""
    if visits:
        connection.execute(_COUNT, {"visits": as_json(visits)})


def waiting_hosts(connection: Connection, batch: int) -> list[WaitingHost]:
    return [WaitingHost(*row) for row in connection.execute(_WAITING, {"batch": batch})]


def link_graph(connection: Connection, batch: int) -> Sequence[Any]:
    """Lists of the links' sources, targets and weights, and of the seeds' domains."""
    return connection.execute(_GRAPH, {"batch": batch}).one()


def grant(connection: Connection, batch: int, budgets: Mapping[int, int]) -> None:
    rows = as_json([{"id": domain, "budget": pages} for domain, pages in budgets.items()])
    connection.execute(_GRANT, {"batch": batch, "budgets": rows})


def remove_batch(connection: Connection, batch: int) -> None:
    connection.execute(_REMOVE_BATCH, {"batch": batch})
