"""What became of each seed of a batch."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Engine, text

from longline.query.url_status import STANDING
from longline.state.db.engine import stream


@dataclass(frozen=True, kw_only=True)
class Seed:
    """A seed that redirects has the state `redirected`; the `final_` fields tell where that ended, and how."""

    url: str  # for a seed that is no URL, its text
    state: str
    reason: str | None
    rule: str | None
    final_url: str
    final_state: str
    final_reason: str | None


_SEEDS = text(f"""
    SELECT s.text, s.error, first.state, first.reason, first.rule,
           coalesce((SELECT url FROM urls WHERE id = last.url_id AND id <> s.key), s.text) AS final_url,
           last.state AS final_state, last.reason AS final_reason
    FROM (SELECT * FROM seeds WHERE batch_id = :batch ORDER BY position LIMIT :limit) s
    LEFT JOIN LATERAL ({STANDING} WHERE m.url_id = s.key AND m.batch_id = :batch) first ON true
    LEFT JOIN LATERAL ({STANDING} WHERE m.batch_id = :batch AND m.url_id = (
        WITH RECURSIVE hops(id, number) AS (
            SELECT s.key, 0 UNION ALL
            SELECT location, number + 1 FROM hops JOIN pages ON url_id = id
            WHERE first.state = 'redirected' AND state = 'redirected' AND location IS NOT NULL AND number < 100)
        SELECT id FROM hops JOIN members ON url_id = id AND batch_id = :batch ORDER BY number DESC LIMIT 1
    )) last ON true
    ORDER BY s.position
""")


def seeds_of(engine: Engine, batch_id: int, limit: int | None = None) -> Iterator[Seed]:
    for row in stream(engine, _SEEDS, {"batch": batch_id, "limit": limit}):
        state, reason, rule = row.state, row.reason, row.rule
        if row.error:
            state, reason, rule = "skipped", "bad_url", row.error
        elif state is None:
            state, rule = "unknown", "its enqueue has not ended: if that was stopped, repeat it"
        yield Seed(
            url=row.text,
            state=state,
            reason=reason,
            rule=rule,
            final_url=row.final_url,
            final_state=row.final_state or state,
            final_reason=row.final_reason if row.final_state else reason,
        )
