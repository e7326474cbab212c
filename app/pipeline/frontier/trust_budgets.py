"""Budgets for domains, in batches of scope `any`.

Each page of a seed's domain that links to other domains makes some trust. Any other domain hands on at most half of
what reaches it and keeps the rest, so no ring of domains can hold more than flowed into it. What a domain keeps, times
the batch's scale, is its budget of pages. The scale rises only when no work within a budget is left.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, text

from longline.core.outcomes import Outcome
from longline.core.urls.domains import domain_id
from longline.core.urls.resolve import host_of
from longline.state.db.engine import as_array, as_json
from longline.state.db.locks import TRUST_LOCK
from longline.state.host_queues import HAS_ROOM, batch_filter, has_work_soon, wake

_LINKS_A_PAGE = 3  # a page with links to more domains than this has no more weight to give
_GROWTH = 1.5
_LEAST_TRUST = 1e-9  # so that every domain's turn comes

_ADD_SEEDS = text("""
    INSERT INTO domains (batch_id, id, seed) SELECT :batch, id, true FROM unnest(CAST(:ids AS bigint[])) AS id
    ORDER BY id ON CONFLICT (batch_id, id) DO UPDATE SET seed = true WHERE NOT domains.seed
""")
_COUNT = text("""
    WITH linked AS (
        INSERT INTO domain_links AS d SELECT :batch, :domain, target, weight
        FROM json_to_recordset(:links) AS l(target bigint, weight real) ORDER BY target
        ON CONFLICT (batch_id, source, target) DO UPDATE SET weight = d.weight + excluded.weight WHERE :pages > 0
    )
    INSERT INTO domains AS d (batch_id, id, used) VALUES (:batch, :domain, :pages)
    ON CONFLICT (batch_id, id) DO UPDATE SET used = d.used + excluded.used WHERE NOT d.seed
""")
_BATCHES = text("SELECT id FROM batches WHERE scope = 'any' AND NOT cancelled AND (:all OR id = ANY(:batches))")
_TAKE_TURN = text("SELECT pg_advisory_xact_lock(:lock, :batch)")
_WAITING = text(f"""
    SELECT l.host_id, h.domain_id, coalesce(d.used, 0) AS used, coalesce(d.budget, 0) AS budget, d.seed, b.trust_scale
    FROM batches b JOIN lanes l ON l.batch_id = b.id JOIN hosts h ON h.id = l.host_id
    LEFT JOIN domains d ON (d.batch_id, d.id) = (b.id, h.domain_id)
    WHERE b.id = :batch AND l.kind = 'page' AND l.ready_at IS NULL AND {HAS_ROOM}
      AND EXISTS (SELECT FROM frontier f WHERE (f.host_id, f.batch_id, f.kind) = (l.host_id, l.batch_id, l.kind))
      AND NOT EXISTS (SELECT FROM visits v WHERE (v.host_id, v.batch_id) = (l.host_id, l.batch_id))
""")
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
_RESCALE = text("UPDATE batches SET trust_scale = :scale WHERE id = :batch AND trust_scale < :scale")


def add_seed_domains(connection: Connection, batch: int, domains: Collection[int]) -> None:
    connection.execute(_ADD_SEEDS, {"batch": batch, "ids": as_array(domains)})


def count_visit(connection: Connection, batch: int, outcomes: Sequence[Outcome], pages: int) -> None:
    """Notes where a visit's pages link to, and spends their domain's budget. A recrawl adds only links that are new."""
    own = domain_id(host_of(outcomes[0].target.url))
    weights: dict[int, float] = defaultdict(float)
    for outcome in outcomes:
        hosts = {link_id[:16]: url for link_id, url in outcome.links.items()}
        others = {domain_id(host_of(url)) for url in (*hosts.values(), outcome.location) if url} - {own}
        for other in others:
            weights[other] += min(1.0, _LINKS_A_PAGE / len(others))
    links = as_json([{"target": target, "weight": weight} for target, weight in weights.items()])
    connection.execute(_COUNT, {"batch": batch, "domain": own, "links": links, "pages": pages})


def budgeted_batches(connection: Connection, batches: Sequence[int] | None) -> Sequence[int]:
    return connection.scalars(_BATCHES, batch_filter(batches)).all()


def review_budgets(connection: Connection, batch: int, delay: float, enforced: bool) -> bool:
    """Gives the domains that wait what their trust now buys. True if any may go on."""
    connection.execute(_TAKE_TURN, {"lock": TRUST_LOCK, "batch": batch})
    exhausted = not any(has_work_soon(connection, [batch], delay, kind) for kind in ("page", "listing"))
    waiting = connection.execute(_WAITING, {"batch": batch}).all()
    used = {lane.domain_id: lane.used for lane in waiting if enforced and not lane.seed and lane.used >= lane.budget}
    if used:
        from longline.pipeline.policies.trust_flow import kept_trust  # SciPy is slow to load

        kept = kept_trust(*connection.execute(_GRAPH, {"batch": batch}).one())
        trust = {domain: max(kept.get(domain, 0.0), _LEAST_TRUST) for domain in used}
        scale, needed = waiting[0].trust_scale, min((pages + 1) / trust[domain] for domain, pages in used.items())
        if exhausted and len(used) == len({lane.domain_id for lane in waiting}) and needed >= scale:
            scale = needed * _GROWTH
        budgets = {d: pages for d in used if (pages := int(min(scale * trust[d], 1e18))) > used[d]}
        rows = as_json([{"id": domain, "budget": pages} for domain, pages in budgets.items()])
        connection.execute(_GRANT, {"batch": batch, "budgets": rows})
        waiting = [lane for lane in waiting if lane.domain_id in budgets or lane.domain_id not in used]
    wake(connection, [(lane.host_id, batch, "page", 0) for lane in waiting])
    if used:
        connection.execute(_RESCALE, {"batch": batch, "scale": scale})
    return bool(waiting)
