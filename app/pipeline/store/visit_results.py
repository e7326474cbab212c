"""Writes a visit's outcomes into its batch: follows the links, settles the members and frees the URLs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from sqlalchemy import Connection, text

from longline.core.outcomes import Outcome
from longline.core.settings.model import Settings
from longline.core.urls.domains import domain_id
from longline.core.urls.keys import host_id_of
from longline.core.urls.resolve import host_of
from longline.pipeline.frontier.admission import admit, queue
from longline.pipeline.frontier.link_rules import Link, Rules, read_rules
from longline.pipeline.frontier.trust_budgets import count_visit
from longline.pipeline.policies.freshness.schedule import NEVER_AGAIN, plan_visits
from longline.pipeline.policies.priority import RETRY_POINTS
from longline.state.db.engine import as_array, as_json
from longline.state.host_queues import Lane, wake


@dataclass(frozen=True, slots=True)
class EndingVisit:
    """One visit, or several of one batch and kind that share a parcel, each to a host of its own."""

    hosts: frozenset[int]
    kind: str
    rules: Rules

    def own(self, outcomes: Iterable[Outcome]) -> list[Outcome]:
        """Less those of visits that were taken back."""
        return [outcome for outcome in outcomes if host_id_of(outcome.target.id) in self.hosts]


def by_host(outcomes: Iterable[Outcome]) -> dict[int, list[Outcome]]:
    """In the order in which rows of hosts are locked."""
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.target.id[:16]].append(outcome)
    return dict(sorted((host_id_of(digits), group) for digits, group in groups.items()))


# Deleting the row is the check of the token: only one transaction can, and only while nobody has reclaimed it.
_END = text("""
    WITH ended AS (DELETE FROM visits WHERE parcel = :token RETURNING *),
    freed AS (DELETE FROM claims WHERE visit = ANY(ARRAY(SELECT token FROM ended)))
    SELECT host_id, batch_id, kind FROM ended
""")
_COPY_PAGE = "state = p.state, reason = p.reason"
_REACH = text(f"""
    UPDATE members m SET reached = true, detail = NULL, merit = r.merit, {_COPY_PAGE},
        topic_score = coalesce(r.topic_score, m.topic_score),
        due_at = CASE WHEN coalesce(p.reason, '') NOT IN {NEVER_AGAIN}
                 THEN coalesce(r.at, p.checked_at + make_interval(secs => r.seconds)) END
    FROM json_to_recordset(:rows) AS r(id uuid, merit real[], topic_score real, at timestamptz, seconds float8),
         LATERAL (SELECT state, reason, status, checked_at FROM pages WHERE url_id = r.id OFFSET 0) p
    WHERE m.url_id = r.id AND m.url_id = ANY(CAST(:ids AS uuid[])) AND m.batch_id = :batch
    RETURNING m.url_id, m.depth, p.state = 'redirected' AND p.status >= 300 AS passed_through
""")
_FOLLOW_PAGES = text(f"""
    UPDATE members m SET {_COPY_PAGE} FROM pages p
    WHERE p.url_id = ANY(CAST(:ids AS uuid[])) AND m.url_id = ANY(CAST(:ids AS uuid[]))
      AND m.url_id = p.url_id AND m.reached AND (m.state, m.reason) IS DISTINCT FROM (p.state, p.reason)
""")
_REFUSE = text("""
    UPDATE members m SET state = o.state, reason = o.reason, detail = o.detail
    FROM json_to_recordset(:rows) AS o(id uuid, state text, reason text, detail text)
    WHERE m.url_id = o.id AND m.batch_id = :batch AND NOT m.reached
""")
# A page counts against the limits at its first try, so its later tries wait in a lane that has none.
_DEFER = text(f"""
    UPDATE frontier f SET tries = tries + 1, rank = rank + {RETRY_POINTS}, last_error = o.error,
        due_at = now() + make_interval(secs => o.seconds), kind = CASE kind WHEN 'page' THEN 'retry' ELSE kind END
    FROM json_to_recordset(:rows) AS o(id uuid, error text, seconds float8)
    WHERE f.url_id = o.id AND f.batch_id = :batch
""")
_DEQUEUE = text("DELETE FROM frontier WHERE url_id = ANY(CAST(:ids AS uuid[])) AND batch_id = :batch")
_SPEND = text("UPDATE batches SET used = used + :pages WHERE id = :batch")


def end_visit(connection: Connection, token: str) -> EndingVisit | None:
    """Begins the transaction that stores a visit, or says that it is stored already or was given to another."""
    rows = connection.execute(_END, {"token": token}).all()
    if not rows:
        return None
    return EndingVisit(frozenset(row.host_id for row in rows), rows[0].kind, read_rules(connection, rows[0].batch_id))


def settle(
    connection: Connection,
    visit: EndingVisit,
    settings: Settings,
    outcomes: Sequence[Outcome],
    links: Collection[Link],
    changed_pages: Collection[str],
    other_lanes: set[Lane],
) -> list[Link]:
    """Runs after the pages are written, and returns the links that were queued.

    Lanes and the batch come last, as every other writer wants them too.
    """
    batch = visit.rules.id
    held = {t.id: Link(t.id, t.url, t.depth, t.parent, t.hops, None, t.merit) for t in (o.target for o in outcomes)}
    admitted = admit(connection, visit.rules, settings, links, held.values())
    dequeue(connection, batch, outcomes)

    retries = [outcome for outcome in outcomes if outcome.state == "retry" and visit.kind == "page"]
    pages = Counter(host_id_of(outcome.target.id) for outcome in retries)
    retry_lanes = {(host, "retry") for host in pages}
    nearer = []
    reached = [o for o in outcomes if o.requested or o.state == "known"]
    plans = zip(reached, plan_visits(reached, visit.rules.recrawl, settings), strict=True)
    rows = as_json(
        [{"id": o.target.id, "merit": o.target.merit, "topic_score": o.topic_score} | plan for o, plan in plans]
    )
    ids = as_array(outcome.target.id for outcome in reached)
    for member in connection.execute(_REACH, {"rows": rows, "ids": ids, "batch": batch}):
        pages[host_id_of(member.url_id)] += not member.passed_through
        if member.depth < held[member.url_id].depth and visit.rules.max_depth is not None:
            nearer.append((replace(held[member.url_id], depth=member.depth), "walk"))
    # A shorter way to these was found while they were being fetched.
    lanes = admitted.lanes | queue(connection, batch, nearer) | other_lanes | retry_lanes
    if visit.rules.scope == "any":
        for group in sorted(by_host(outcomes).values(), key=lambda group: domain_id(host_of(group[0].target.url))):
            spent = sum(outcome.requested or outcome.state in ("known", "retry") for outcome in group)
            count_visit(connection, batch, group, spent if visit.kind == "page" else 0)
    if changed_pages:
        connection.execute(_FOLLOW_PAGES, {"ids": as_array(changed_pages)})

    lanes |= {(host, visit.kind) for host in visit.hosts}
    wake(connection, [(host, batch, kind, pages[host] if kind == visit.kind else 0) for host, kind in lanes])
    if pages.total() and visit.kind == "page":
        connection.execute(_SPEND, {"batch": batch, "pages": pages.total()})
    return [link for link in admitted.queued if link.id not in held]


def dequeue(connection: Connection, batch: int, outcomes: Sequence[Outcome]) -> None:
    done = [outcome.target.id for outcome in outcomes if outcome.state != "retry"]
    connection.execute(_DEQUEUE, {"ids": as_array(done), "batch": batch})
    deferred = [
        {"id": o.target.id, "error": f"{o.reason}: {o.detail}", "seconds": o.retry_in}
        for o in outcomes
        if o.state == "retry"
    ]
    if deferred:
        connection.execute(_DEFER, {"rows": as_json(deferred), "batch": batch})
    refused = [
        {"id": o.target.id, "state": o.state, "reason": o.reason, "detail": o.detail}
        for o in outcomes
        if o.state in ("skipped", "failed") and not o.requested
    ]
    if refused:
        connection.execute(_REFUSE, {"rows": as_json(refused), "batch": batch})
