"""Why a URL is where it is."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, text

from longline.core.plain_text import one_line
from longline.core.reasons import Reason
from longline.core.settings.model import Settings
from longline.core.states import DOCUMENT_STATES
from longline.core.urls.keys import feed_id, host_id_of, url_id
from longline.query.requisite_status import facts_of, requisites_by_page
from longline.query.url_lookup import known_url
from longline.query.url_status import STANDING
from longline.query.walls import explain_hold
from longline.state.db.engine import as_array
from longline.state.host_gaps import HOST_READY_AT, gap_parameters

_DEFAULTS = Settings()
# Of the batches that know a URL, the one that has taken it furthest speaks for it.
_FURTHEST_FIRST = {"in_flight": 1, "queued": 2, "failed": 3, "skipped": 4}


@dataclass(frozen=True, kw_only=True)
class Explanation:
    url: str
    state: str
    reason: str | None = None
    rule: str | None = None  # the rule or the fault behind the reason, in words
    linked_from: str | None = None
    depth: int | None = None
    attempts: int = 0
    next_visit: datetime | None = None  # the earliest that it may be
    status: int | None = None
    checked_at: datetime | None = None
    redirects_to: str | None = None
    duplicate_of: str | None = None
    similar_to: str | None = None
    similarity: float | None = None
    mirror_of: str | None = None  # the site that its host copies
    priority: dict[str, float] = field(default_factory=dict)  # its batch's, and the points of each part
    topic_score: float | None = None
    notes: list[str] = field(default_factory=list)  # repairs, cuts, and the faults of plug-ins
    batches: list[dict[str, Any]] = field(default_factory=list)  # its name, state, reason and depth in each


_IDS = "ANY(CAST(:ids AS uuid[]))"
_STANDINGS = text(f"""
    SELECT *, (SELECT url FROM urls WHERE id = s.parent) AS linked_from FROM (
        {STANDING} WHERE m.url_id = {_IDS} AND (b.expires_at IS NULL OR b.id = ANY(:batches))
        ORDER BY m.batch_id DESC) s
""")
_PAGES = text(f"""
    SELECT p.url_id, p.state, p.reason, p.detail, p.attempts, p.status, p.checked_at, p.similarity, v.notes,
           v.unmatched,
           (SELECT url FROM urls WHERE id = p.location) AS location,
           (SELECT url FROM urls WHERE id = p.similar_to) AS similar_to,
           (SELECT url FROM urls WHERE id = p.stands_in_for) AS stands_in_for,
           (SELECT url FROM urls WHERE id = p.original) AS original,
           EXISTS (SELECT FROM held_urls WHERE url_id = p.url_id) AS is_held
    FROM pages p LEFT JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at) WHERE p.url_id = {_IDS}
""")
_LISTINGS = text(f"""
    SELECT DISTINCT ON (url_id) * FROM listings WHERE url_id = {_IDS} AND state <> 'removed'
    ORDER BY url_id, state = 'read' DESC, batch_id DESC
""")
_HOSTS = text(f"""
    SELECT id, {HOST_READY_AT} AS ready_at, (SELECT origin FROM mirrors WHERE host_id = h.id AND marked) AS mirror_of,
           (SELECT pattern FROM host_rules WHERE blocked AND pattern = ANY(patterns_of(h.name)) LIMIT 1) AS block,
           (SELECT trouble FROM host_sessions WHERE host_id = h.id AND access IS NOT NULL) AS login_trouble
    FROM hosts h WHERE id = ANY(CAST(:hosts AS bigint[]))
""")


def explain(connection: Connection, typed: str, settings: Settings = _DEFAULTS) -> Explanation:
    url = known_url(connection, typed)
    return next(explain_each(connection, {url_id(url): url}, settings))


def explain_each(
    connection: Connection, urls: Mapping[str, str], settings: Settings, batches: Collection[int] | None = None
) -> Iterator[Explanation]:
    """`urls` are by id. With `batches`, only those speak for a URL."""
    standings, ids = defaultdict(list), {"ids": as_array(urls)}
    for row in connection.execute(_STANDINGS, ids | {"batches": list(batches or ())}):
        standings[row.url_id].append(row)
    pages = {row.url_id: row for row in connection.execute(_PAGES, ids)}
    feeds = {row.url_id: row for row in connection.execute(_LISTINGS, {"ids": as_array(map(feed_id, urls.values()))})}
    of_hosts = {"hosts": as_array(set(map(host_id_of, urls)))} | gap_parameters(settings)
    hosts = {row.id: row for row in connection.execute(_HOSTS, of_hosts)}
    needed = requisites_by_page(connection, urls) if batches is None else {}
    for key, url in urls.items():
        rows, page, host = standings[key], pages.get(key), hosts.get(host_id_of(key))
        speakers = [row for row in rows if batches is None or row.batch_id in batches]
        if (feed := feeds.get(feed_id(url))) and not any(row.reached and row.reason != "listing" for row in rows):
            yield _of_listing(url, feed)
            continue
        found = _in_batches(url, rows, speakers, host)
        if page and (batches is None or any(row.reached for row in speakers)):
            found = _with_host(_with_page(found, page), host)
            if hold := page.is_held and explain_hold(connection, key, settings.wall_patience):
                note, probe_at = hold
                soonest = min(filter(None, (probe_at, found.next_visit)), default=None)
                found = replace(found, next_visit=None if host and host.block else soonest, notes=[*found.notes, note])
        yield _with_requisite(found, needed[key]) if key in needed else found


def why_no_page(found: Explanation) -> str:
    if found.reason == Reason.REQUISITE:
        return f"{found.rule}. A requisite is no page, and only a WARC or WACZ export has it"
    return ", ".join(filter(None, (f"its state is {found.state}", found.reason, found.rule)))


def _with_requisite(as_page: Explanation, requisite: Row[Any]) -> Explanation:
    """What it is as a page has the last word, if it is a document or on its way to being one."""
    facts = facts_of(requisite)
    if as_page.state in (*DOCUMENT_STATES, "queued", "in_flight") or as_page.reason == "purged":
        also = [f"it is also kept as a requisite: {facts['rule']}"] if facts["state"] == "stored" else []
        return replace(as_page, notes=[*as_page.notes, *also])
    if as_page.reason and as_page.reason != facts["reason"]:
        facts["notes"].append(f"as a page it is {as_page.state} ({as_page.reason})")
    return Explanation(url=requisite.url, batches=as_page.batches, **facts)


def _in_batches(url: str, rows: list[Row[Any]], speakers: list[Row[Any]], host: Row[Any] | None) -> Explanation:
    if not speakers:
        return Explanation(url=url, state="unknown", rule="no seed names it, and no page that was read links to it")
    best = min(speakers, key=lambda row: 0 if row.reached else _FURTHEST_FIRST[row.state])
    return Explanation(
        url=url,
        state=best.state,
        reason=best.reason,
        rule=best.rule and one_line(best.rule),
        linked_from=best.linked_from,
        depth=best.depth,
        attempts=best.tries or 0,
        next_visit=_next_visit(speakers, host.ready_at if host else None),
        mirror_of=host.mirror_of if host else None,
        priority={part: round(points, 2) + 0 for part, points in best.priority.items()},
        topic_score=best.topic_score,
        notes=sorted({note for row in rows for note in (row.plugin_faults or {}).values()}),
        batches=[{"name": row.batch, "state": row.state, "reason": row.reason, "depth": row.depth} for row in rows],
    )


def _with_host(found: Explanation, host: Row[Any] | None) -> Explanation:
    if host and host.login_trouble:
        found = replace(found, notes=[*found.notes, f"its host waits for its login: {host.login_trouble}"])
    if host and host.block:
        note = f"it is not fetched again until `longline unblock {host.block.removeprefix('*.')}`"
        return replace(found, next_visit=None, notes=[*found.notes, note])
    return found


def _of_listing(url: str, row: Row[Any]) -> Explanation:
    read = row.state == "read"
    return Explanation(
        url=url,
        state="skipped" if read else row.state,
        reason="listing" if read else row.reason,
        rule=f"a {row.kind} with {row.entries:,} {'entry' if row.entries == 1 else 'entries'}" if read else row.detail,
        linked_from=row.found_on,
        depth=row.depth,
        next_visit=row.due_at,
        checked_at=row.checked_at,
        redirects_to=row.detail if row.state == "redirected" else None,
        notes=[row.detail] if read and row.detail else [],
    )


def _next_visit(standings: list[Row[Any]], host_ready_at: datetime | None) -> datetime | None:
    due: list[datetime] = [row.due_at for row in standings if row.due_at and (row.reached or row.state == "queued")]
    if not due:
        return None
    now = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
    return max(min(due), host_ready_at or now, now)


def _with_page(explanation: Explanation, page: Row[Any]) -> Explanation:
    similarity = page.similarity and round(page.similarity, 3)
    rule, failing = page.detail, page.stands_in_for
    if page.original and not rule:
        rule = "the same bytes as" if page.reason == "exact_duplicate" else f"similarity {similarity:.2f} to"
        rule += f" {page.original}"
    return replace(
        explanation,
        state=page.state,
        reason=page.reason,
        rule=rule,
        attempts=page.attempts,
        status=page.status,
        checked_at=page.checked_at,
        redirects_to=page.location,
        duplicate_of=page.original,
        similar_to=page.similar_to,
        similarity=similarity,
        notes=[
            *explanation.notes,
            *(page.notes or []),
            *([f"it is not folded into {failing}, whose last answer was an error"] if failing else []),
            *(f"the site rule {rule} matched nothing" for rule in page.unmatched or ()),
        ],
    )
