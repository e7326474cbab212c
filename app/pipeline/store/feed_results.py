"""Stores a visit to sitemaps and feeds: their entries, what became of each, and when to read it again."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, text

from longline.core.outcomes import Outcome
from longline.core.settings.model import Settings
from longline.core.urls.keys import url_id
from longline.pipeline.frontier.admission import queue
from longline.pipeline.frontier.feed_admission import add_listings
from longline.pipeline.frontier.feed_entries import take_entries
from longline.pipeline.frontier.link_rules import Link, Rules
from longline.pipeline.policies.feed_discovery import Source, named_like_listing
from longline.pipeline.policies.freshness.interval import next_poll
from longline.pipeline.policies.freshness.schedule import bounds_of, rule_of
from longline.pipeline.store.visit_results import EndingVisit, dequeue
from longline.state.db.engine import as_array, as_json
from longline.state.host_queues import Lane, wake_batch

_KEY = "url_id = :id AND batch_id = :batch"
_LOCK = text("""
    SELECT *, pushed_until > now() AS pushed FROM listings
    WHERE url_id = ANY(CAST(:ids AS uuid[])) AND batch_id = :batch AND state <> 'removed' ORDER BY url_id FOR UPDATE
""")
_CHECKED = text("""
    UPDATE listings l SET state = c.state, reason = c.reason, detail = c.detail, checked_at = now(),
        seconds = c.seconds, due_at = now() + make_interval(secs => c.wait)
    FROM json_to_recordset(:checks) AS c(id uuid, state text, reason text, detail text, seconds float8, wait float8)
    WHERE l.url_id = ANY(CAST(:ids AS uuid[])) AND l.url_id = c.id AND l.batch_id = :batch
""")
_READ = text(f"""
    UPDATE listings SET kind = :kind, entries = :entries, digest = :digest, etag = :etag,
        last_modified = :last_modified, hub = :hub, topic_url = :topic_url
    WHERE {_KEY}
""")
_SEED_IS_LISTING = text("""
    WITH page AS (UPDATE pages SET reason = 'listing', detail = NULL WHERE url_id = :id AND reason = 'not_html')
    UPDATE members SET reason = 'listing' WHERE url_id = :id AND reason = 'not_html'
""")
_SEED_IS_PAGE = text(f"""
    UPDATE members SET state = 'queued', reason = NULL WHERE {_KEY} AND reason = 'listing' AND NOT reached
""")
_TRIED = text(f"UPDATE frontier SET tries = 1 WHERE {_KEY}")
_SEED_FAILED = text(f"""
    UPDATE members SET state = :state, reason = :reason, detail = :detail WHERE {_KEY} AND depth = 0 AND NOT reached
      AND state IN ('skipped', 'failed')
""")


def settle_listings(
    connection: Connection, visit: EndingVisit, settings: Settings, outcomes: Sequence[Outcome]
) -> None:
    dequeue(connection, visit.rules.id, outcomes)
    lanes = {(host, visit.kind) for host in visit.hosts}
    key = {"ids": as_array(outcome.target.id for outcome in outcomes), "batch": visit.rules.id}
    rows, checks = {row.url_id: row for row in connection.execute(_LOCK, key)}, []
    for outcome in outcomes:
        if (row := rows.get(outcome.target.id)) and outcome.state != "retry":
            woken, check = _settle(connection, visit.rules, settings, outcome, row)
            lanes |= woken
            checks.append(check)
    connection.execute(_CHECKED, key | {"checks": as_json(checks)})
    wake_batch(connection, visit.rules.id, lanes)


def _settle(
    connection: Connection, rules: Rules, settings: Settings, outcome: Outcome, row: Row[Any]
) -> tuple[set[Lane], dict[str, Any]]:
    """Returns the lanes to wake, and the listing's new state."""
    target, listed, key = outcome.target, outcome.listed, {"id": outcome.target.id, "batch": rules.id}
    lanes: set[Lane] = set()
    verdict = {"state": outcome.state, "reason": outcome.reason, "detail": outcome.detail}
    if listed:
        fresh = row.digest is not None or (row.given and listed.kind == "feed")
        lanes = take_entries(connection, rules, settings, target, outcome.links, listed, fresh)
        nested = (Source(url, "sitemap", row.depth, row.url, row.hops + 1) for url in listed.nested)
        lanes |= add_listings(connection, rules, settings, nested)
        facts = {name: getattr(listed, name) for name in ("kind", "digest", "hub", "topic_url")}
        facts |= {"entries": len(outcome.links) + len(listed.nested), "etag": outcome.etag}
        connection.execute(_READ, key | facts | {"last_modified": outcome.last_modified})
        verdict = {"state": "read", "reason": None, "detail": "; ".join(listed.notes) or None}
    elif outcome.status == 304 and row.digest:
        verdict = {"state": "read", "reason": None, "detail": row.detail if row.state == "read" else None}
    elif outcome.location and row.given and (as_page := _try_as_page(connection, rules, row.url)):
        lanes, verdict["detail"] = as_page, outcome.location
    elif outcome.location:
        onward = Source(outcome.location, row.kind, row.depth, None if row.given else row.url, row.hops + 1)
        lanes = add_listings(connection, rules, settings, [onward])
        verdict["detail"] = outcome.location
    seconds, wait = _pace(rules, settings, outcome, row, verdict["state"] == "read")
    if row.given and not row.digest:
        lanes |= _tell_seed(connection, rules, outcome, verdict)
    return lanes, key | verdict | {"seconds": seconds, "wait": wait}


def _tell_seed(connection: Connection, rules: Rules, outcome: Outcome, verdict: dict[str, Any]) -> set[Lane]:
    """A seed that was taken for a listing learns what it is."""
    url = outcome.target.url
    key = {"id": url_id(url), "batch": rules.id}
    if outcome.listed:
        connection.execute(_SEED_IS_LISTING, key)
    elif outcome.reason == "not_a_listing":
        return _try_as_page(connection, rules, url)
    elif outcome.state in ("failed", "skipped"):
        connection.execute(_SEED_FAILED, key | verdict)
    return set()


def _try_as_page(connection: Connection, rules: Rules, url: str) -> set[Lane]:
    """For a seed that only its name made out to be a listing."""
    key = {"id": url_id(url), "batch": rules.id}
    if not (named_like_listing(url) and connection.execute(_SEED_IS_PAGE, key).rowcount):
        return set()
    lanes = queue(connection, rules.id, [(Link(url_id(url), url, 0), "page")])
    connection.execute(_TRIED, key)  # or its name would mislead again
    return lanes


def _pace(rules: Rules, settings: Settings, outcome: Outcome, row: Row[Any], read: bool) -> tuple[float, float | None]:
    """The seconds between reads that the listing itself suggests, and those until its next one, if there is any."""
    listed, now, rule, bounds = outcome.listed, datetime.now(UTC), rule_of(rules.recrawl), bounds_of(settings)
    is_feed = (listed.kind if listed else row.kind) == "feed"
    if is_feed:
        longest = settings.feed_longest
        times, ttl = (list(listed.modified.values()), listed.ttl) if listed else ([], None)
        news = bool(listed) and (not times or not row.checked_at or max(times) > row.checked_at)
        seconds = next_poll(times, now, row.seconds, news, ttl, min(settings.feed_shortest, longest), longest)
        wait = longest if row.pushed else seconds
    elif read or row.digest:
        seconds = (row.seconds * (0.5 if listed else 1.5)) if row.seconds and row.digest else bounds.typical / 2
        wait = seconds = min(max(seconds, bounds.shortest), bounds.typical)
    else:
        wait = seconds = bounds.longest if outcome.status else bounds.typical
    if rule.kind == "adaptive":
        return seconds, wait
    by_rule = rule.next_after(now)
    if by_rule is None:
        return seconds, None
    until = (by_rule - now).total_seconds()
    return seconds, min(until, wait) if is_feed else until if read or row.digest else max(until, wait)
