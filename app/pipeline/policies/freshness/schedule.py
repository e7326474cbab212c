"""When each page of a batch is next due, and what a visit adds to the knowledge that this rests on."""

import math
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import Connection, text

from longline.core.outcomes import Outcome, Target
from longline.core.settings.model import Settings
from longline.net.response import BROKE_OFF
from longline.pipeline.policies.freshness.change_rate import observe
from longline.pipeline.policies.freshness.interval import next_interval
from longline.pipeline.policies.freshness.recrawl_rule import Rule, parse_rule
from longline.state.db.engine import as_json

_IMPORTANCE_BY_DEPTH = {0: 12.0, 1: 2.0}  # new links appear on seeds and the pages next to them
_MISSING = (404, 410)
# These are not worth asking for again.
NEVER_AGAIN = "('not_html', 'listing', 'purged')"


class Bounds(NamedTuple):
    shortest: float
    typical: float
    longest: float


_NOTE = text("""
    INSERT INTO checks SELECT * FROM json_populate_recordset(CAST(NULL AS checks), :rows)
    ON CONFLICT (url_id) DO UPDATE SET
        history = excluded.history, etag = excluded.etag, last_modified = excluded.last_modified
""")
_ADOPT = text(f"""
    WITH planned AS (
        UPDATE members m SET due_at = coalesce(CAST(:at AS timestamptz), p.checked_at + make_interval(secs => :seconds))
        FROM pages p WHERE m.batch_id + 0 = :batch AND m.reached AND p.url_id = m.url_id
          AND coalesce(p.reason, '') NOT IN {NEVER_AGAIN}
    ), polled AS (
        UPDATE listings SET due_at = coalesce(CAST(:at AS timestamptz), checked_at + make_interval(secs => :seconds))
        WHERE batch_id + 0 = :batch AND checked_at IS NOT NULL AND state <> 'removed'
    )
    UPDATE batches SET renews_at = :renews_at, renewing_since = NULL WHERE id = :batch
""")


@lru_cache(maxsize=256)
def rule_of(stored: str | None) -> Rule:
    return parse_rule(stored or "adaptive")


def bounds_of(settings: Settings) -> Bounds:
    longest = settings.recrawl_longest
    shortest = min(settings.recrawl_shortest, longest)
    typical = settings.recrawl_typical or math.sqrt(shortest * longest)
    return Bounds(shortest, min(max(typical, shortest), longest), longest)


def next_period(rule: Rule, settings: Settings, now: datetime) -> datetime | None:
    """When the rule next comes round. For `adaptive`, a period is the typical interval."""
    return now + timedelta(seconds=bounds_of(settings).typical) if rule.kind == "adaptive" else rule.next_after(now)


def adopt_rule(connection: Connection, batch: int, stored: str | None, settings: Settings) -> None:
    """Plans the batch's pages anew, from their last visits."""
    rule, now = rule_of(stored), connection.execute(text("SELECT now()")).scalar_one()
    seconds = bounds_of(settings).typical if rule.kind == "adaptive" else rule.seconds
    at = rule.next_after(now) if rule.kind == "cron" else None
    renews_at = next_period(rule, settings, now) if stored else None
    connection.execute(_ADOPT, {"batch": batch, "at": at, "seconds": seconds, "renews_at": renews_at})


def note_checks(connection: Connection, outcomes: Sequence[Outcome], kept: Collection[str]) -> None:
    rows = []
    for outcome in outcomes:
        if not outcome.requested or (outcome.target.id in kept and outcome.status != 304):
            continue
        etag, last_modified = outcome.etag, outcome.last_modified
        if (prior := outcome.target.prior) and outcome.status == 304:
            etag, last_modified = prior.etag, prior.last_modified
        if prior or etag or last_modified:
            rows.append(
                {
                    "url_id": outcome.target.id,
                    "history": _history(outcome),
                    "etag": etag,
                    "last_modified": last_modified,
                }
            )
    if rows:
        connection.execute(_NOTE, {"rows": as_json(rows)})


def plan_visits(outcomes: Sequence[Outcome], stored: str | None, settings: Settings) -> list[dict[str, object]]:
    """For each page, the time of its next visit as `at`, or as `seconds` after its last one; neither for never."""
    rule = rule_of(stored)
    if rule.kind == "cron":
        return [{"at": rule.next_after(datetime.now(UTC))}] * len(outcomes)
    if rule.kind != "adaptive":
        return [{"seconds": rule.seconds}] * len(outcomes)
    bounds = bounds_of(settings)
    return [{"seconds": _adaptive_wait(outcome, bounds)} for outcome in outcomes]


def _adaptive_wait(outcome: Outcome, bounds: Bounds) -> float:
    target, prior = outcome.target, outcome.target.prior
    status = prior.status if prior and outcome.state == "known" else outcome.status
    in_doubt = outcome.state == "failed" and status not in (304, 410) and prior is not None and prior.is_document
    if status in _MISSING and not in_doubt and target.depth > 0:
        return bounds.longest
    wait = next_interval(
        _history(outcome), importance=_importance(target), hinted_period=target.period, **bounds._asdict()
    )
    return min(wait, bounds.typical) if in_doubt else wait


def _importance(target: Target) -> float:
    pagerank = target.prior and target.prior.pagerank
    return _IMPORTANCE_BY_DEPTH.get(target.depth, 1.0) * min(max(math.sqrt(pagerank or 1), 0.5), 4)


def _history(outcome: Outcome) -> list[float]:
    """A change is one of the main text. A failure, or a body that broke off, shows nothing either way."""
    prior, capture = outcome.target.prior, outcome.capture
    if prior is None:
        return []
    failed = outcome.state == "failed" and outcome.status not in (304, *_MISSING)
    if failed or not outcome.requested or (capture and capture.cut in BROKE_OFF):
        return prior.history
    changed = outcome.status != 304 and (outcome.parsed.text_hash if outcome.parsed else None) != prior.digest
    return list(observe(prior.history, prior.age, changed))
