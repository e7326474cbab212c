"""Puts URLs back into the frontier: when rules change, when a batch is enqueued again, and for recrawls."""

from collections.abc import Collection, Sequence
from functools import partial

from sqlalchemy import Connection, Engine, text

from longline.core.settings.model import Settings
from longline.core.urls.keys import url_id
from longline.pipeline.frontier.admission import queue
from longline.pipeline.frontier.feed_polls import poll_now
from longline.pipeline.frontier.link_rules import Link, Rules, refusals
from longline.pipeline.frontier.plugin_faults import Faults, note_faults
from longline.pipeline.policies.priority import rank_of
from longline.state.db.engine import as_array, as_json, transact
from longline.state.host_queues import batch_filter, wake, wake_batch

_CHUNK = 5000
# Refusals that a change of the batch's own rules may lift.
RULE_REASONS = ("scope", "depth", "include", "exclude")
# Refusals that rest on settings or on the site, which may have changed since.
PASSING_REASONS = ("robots", "address", "blocked", "too_long", "mirror", "filter")

_MEMBERS = """
    SELECT m.url_id, (SELECT url FROM urls WHERE id = m.url_id), m.depth, m.parent, m.state, m.reason FROM members m
"""
# URLs that were never requested: those refused for one of the reasons, those whose host failed, and the queued.
_OPEN_MEMBERS = """
    NOT reached AND (state = 'failed' OR reason = ANY(:reasons) OR (:queued AND state = 'queued')
                     OR (reason = 'off_topic' AND merit[4] <= :detour))
"""
_FIND = text(f"SELECT url_id FROM members WHERE batch_id + 0 = :batch AND {_OPEN_MEMBERS}")
_LOCK = text(f"""
    {_MEMBERS} WHERE url_id = ANY(CAST(:ids AS uuid[])) AND batch_id = :batch AND {_OPEN_MEMBERS}
    ORDER BY url_id FOR UPDATE
""")
_REJUDGE = text("""
    WITH judged AS (SELECT * FROM json_to_recordset(:rows) AS j(id uuid, reason text, detail text)),
    dropped AS (DELETE FROM frontier USING judged WHERE url_id = id AND batch_id = :batch AND reason IS NOT NULL)
    UPDATE members m SET state = CASE WHEN j.reason IS NULL THEN 'queued' ELSE 'skipped' END,
        reason = j.reason, detail = j.detail
    FROM judged j WHERE m.url_id = j.id AND m.batch_id = :batch
""")
# A pause that the server asked for stands; one that we chose ends when a user asks again.
_UNPARK = text("""
    UPDATE hosts h SET next_at = NULL, failures = 0, failing_since = NULL
    WHERE failing_since IS NOT NULL AND lease IS NULL AND trouble <> 'retry_after'
      AND EXISTS (SELECT FROM lanes WHERE host_id = h.id AND (:all OR batch_id = ANY(:batches)))
    RETURNING id
""")
_LANES_OF = text("SELECT host_id, batch_id, kind, 0 FROM lanes WHERE host_id = ANY(CAST(:hosts AS bigint[]))")
_SLEEPING_LANES = text("""
    SELECT host_id, batch_id, kind, 0 FROM lanes l WHERE batch_id = :batch AND ready_at IS NULL
      AND EXISTS (SELECT FROM frontier f WHERE (f.host_id, f.batch_id, f.kind) = (l.host_id, l.batch_id, l.kind))
""")
_SET_CUTOFF = text("""
    UPDATE batches SET stale_before = now() - make_interval(secs => :age) WHERE :all OR id = ANY(:batches)
""")
# Each page is recrawled once, under the newest batch that has reached it.
_RECRAWL = text(f"""
    WITH due AS (
        INSERT INTO frontier AS f (url_id, batch_id, host_id, kind, depth, merit, rank)
        SELECT DISTINCT ON (m.url_id) m.url_id, m.batch_id, host_of(m.url_id), 'recrawl', m.depth, m.merit,
            {rank_of("m")}
        FROM members m JOIN pages p USING (url_id) JOIN batches b ON b.id = m.batch_id
        WHERE m.reached AND NOT b.cancelled AND (:all OR m.batch_id + 0 = ANY(:batches))
          AND (CAST(:ids AS uuid[]) IS NULL OR m.url_id = ANY(CAST(:ids AS uuid[])))
          AND p.checked_at <= now() - make_interval(secs => :age)
        ORDER BY m.url_id, m.batch_id DESC
        ON CONFLICT (url_id, batch_id) DO UPDATE SET kind = 'recrawl', due_at = now()
        RETURNING host_id, batch_id
    )
    SELECT host_id, batch_id, count(*) AS pages FROM due GROUP BY 1, 2
""")
_BRING_BACK = text("""
    UPDATE members SET state = 'queued', reason = NULL, detail = NULL
    WHERE url_id BETWEEN CAST(:first AS uuid) AND CAST(:last AS uuid) AND reason = :reason AND NOT reached
      AND detail ^@ ANY(CAST(:rules AS text[]))
    RETURNING batch_id, url_id, (SELECT url FROM urls WHERE id = url_id), depth
""")


def bring_back(connection: Connection, host: int, reason: str, rules: Sequence[str] = ("",)) -> int:
    """Queues the host's URLs that were skipped for a reason, by a rule that starts like one of these. Counts them."""
    digits = host.to_bytes(8, signed=True).hex()
    choice = {"first": digits + "0" * 16, "last": digits + "f" * 16, "reason": reason, "rules": list(rules)}
    by_batch: dict[int, list[tuple[Link, str]]] = {}
    for batch, *link in connection.execute(_BRING_BACK, choice):
        by_batch.setdefault(batch, []).append((Link(*link), "page"))
    for batch, work in by_batch.items():
        queue(connection, batch, work)
    wake(connection, [(host, batch, "page", 0) for batch in by_batch])
    return sum(map(len, by_batch.values()))


def judge_again(engine: Engine, rules: Rules, settings: Settings, reasons: Sequence[str], *, queued: bool) -> None:
    """Judges anew the batch's URLs that were refused for these reasons or whose host failed, and the queued ones."""
    choice = {"batch": rules.id, "reasons": list(reasons), "queued": queued, "detour": settings.topic_detour}
    with engine.connect() as reader:
        reader.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
        for ids in reader.execution_options(yield_per=_CHUNK).scalars(_FIND, choice).partitions():
            transact(engine, partial(_judge_chunk, rules=rules, settings=settings, choice=choice, ids=ids))


def _judge_chunk(
    connection: Connection, rules: Rules, settings: Settings, choice: dict[str, object], ids: Sequence[str]
) -> None:
    members = connection.execute(_LOCK, choice | {"ids": as_array(ids)}).all()
    links = {member.url_id: Link(*member[:4]) for member in members}
    faults: Faults = {}
    refused = refusals(connection, rules, settings, links.values(), faults)
    note_faults(connection, rules.id, faults)
    rows, lifted = [], []
    for member in members:
        if (refusal := refused.get(member.url_id)) and refusal.reason != member.reason:
            rows.append({"id": member.url_id, "reason": refusal.reason, "detail": refusal.rule})
        elif refusal is None and member.state != "queued":
            rows.append({"id": member.url_id})
            lifted.append((links[member.url_id], "page"))
    connection.execute(_REJUDGE, {"rows": as_json(rows), "batch": rules.id})
    wake_batch(connection, rules.id, queue(connection, rules.id, lifted))


def unpark_hosts(connection: Connection, batches: Sequence[int] | None) -> None:
    hosts = connection.scalars(_UNPARK, batch_filter(batches)).all()
    wake(connection, connection.execute(_LANES_OF, {"hosts": as_array(hosts)}).all())


def wake_full_lanes(connection: Connection, batch_id: int) -> None:
    """For when a batch's limit for each host may have risen."""
    wake(connection, connection.execute(_SLEEPING_LANES, {"batch": batch_id}).all())


def refresh_older_than(connection: Connection, batches: Sequence[int] | None, max_age: float | None) -> None:
    """Has the batches fetch again what is older, be it theirs already or a page that they have yet to reach."""
    connection.execute(_SET_CUTOFF, batch_filter(batches) | {"age": max_age})
    if max_age is not None:
        recrawl(connection, batches, None, max_age)


def recrawl(
    connection: Connection, batches: Sequence[int] | None, urls: Collection[str] | None, older_than: float = 0.0
) -> int:
    """Makes pages, sitemaps and feeds due now, and says how many. None means every batch, or every URL.

    Sitemaps and feeds count only where they are named.
    """
    ids = None if urls is None else set(map(url_id, urls))
    listings = poll_now(connection, batches, urls, older_than)
    choice = batch_filter(batches) | {"ids": None if ids is None else as_array(ids), "age": older_than}
    lanes = connection.execute(_RECRAWL, choice).all()
    wake(connection, [(lane.host_id, lane.batch_id, "recrawl", 0) for lane in lanes])
    return sum(int(lane.pages) for lane in lanes) + (listings if urls else 0)
