"""Why a URL is where it is."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, text

from longline.core.plain_text import one_line
from longline.core.settings.model import Settings
from longline.core.urls.keys import feed_id, host_id_of, url_id
from longline.core.urls.resolve import host_of
from longline.query.logins import failing_logins
from longline.query.plugin_faults import faults_of
from longline.query.url_lookup import URL_OF_ID, known_url
from longline.query.url_status import STANDING
from longline.query.walls import explain_hold
from longline.state.hosts import HOST_READY_AT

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


_STANDINGS = text(f"{STANDING} WHERE m.url_id = :url ORDER BY m.batch_id DESC")
_PAGE = text("""
    SELECT p.state, p.reason, p.detail, p.attempts, p.status, p.checked_at, p.similarity, v.notes, v.unmatched,
           (SELECT url FROM urls WHERE id = p.location) AS location,
           (SELECT url FROM urls WHERE id = p.similar_to) AS similar_to,
           (SELECT url FROM urls WHERE id = p.stands_in_for) AS stands_in_for,
           (SELECT url FROM urls WHERE id = p.original) AS original
    FROM pages p LEFT JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at) WHERE p.url_id = :url
""")
_LISTING = text("""
    SELECT * FROM listings WHERE url_id = :id AND state <> 'removed' ORDER BY state = 'read' DESC, batch_id DESC LIMIT 1
""")
_BLOCK = text("SELECT pattern FROM host_rules WHERE blocked AND pattern = ANY(patterns_of(:name)) LIMIT 1")
_HOST = text(f"""
    SELECT {HOST_READY_AT} AS ready_at, (SELECT origin FROM mirrors WHERE host_id = h.id AND marked) AS mirror_of
    FROM hosts h WHERE id = :host
""")


def explain(connection: Connection, typed: str, settings: Settings = _DEFAULTS) -> Explanation:
    url = known_url(connection, typed)
    key = {"url": url_id(url)}
    standings = connection.execute(_STANDINGS, key).all()
    listing = connection.execute(_LISTING, {"id": feed_id(url)}).first()
    if listing and not any(row.reached and row.reason != "listing" for row in standings):
        return _of_listing(url, listing)
    if not standings:
        return Explanation(url=url, state="unknown", rule="no seed names it, and no page that was read links to it")
    best = min(standings, key=lambda row: 0 if row.reached else _FURTHEST_FIRST[row.state])
    host = connection.execute(_HOST, {"host": host_id_of(key["url"]), "delay": settings.delay}).first()
    explanation = Explanation(
        url=url,
        state=best.state,
        reason=best.reason,
        rule=best.rule and one_line(best.rule),
        linked_from=best.parent and connection.scalar(URL_OF_ID, {"url": best.parent}),
        depth=best.depth,
        attempts=best.tries or 0,
        next_visit=_next_visit(list(standings), host.ready_at if host else None),
        mirror_of=host.mirror_of if host else None,
        priority={part: round(points, 2) + 0 for part, points in best.priority.items()},
        topic_score=best.topic_score,
        notes=faults_of(connection, key["url"]),
        batches=[
            {"name": row.batch, "state": row.state, "reason": row.reason, "depth": row.depth} for row in standings
        ],
    )
    page = connection.execute(_PAGE, key).first()
    if page is None:
        return explanation
    explanation = _with_page(explanation, page)
    if hold := explain_hold(connection, key["url"], settings.wall_patience):
        note, probe_at = hold
        soonest = min(filter(None, (probe_at, explanation.next_visit)), default=None)
        explanation = replace(explanation, next_visit=soonest, notes=[*explanation.notes, note])
    for trouble in failing_logins(connection, host_of(url)).values():
        explanation = replace(explanation, notes=[*explanation.notes, f"its host waits for its login: {trouble}"])
    if pattern := connection.scalar(_BLOCK, {"name": host_of(url)}):
        note = f"it is not fetched again until `longline unblock {pattern.removeprefix('*.')}`"
        return replace(explanation, next_visit=None, notes=[*explanation.notes, note])
    return explanation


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
