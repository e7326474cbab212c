"""What became of each seed of a batch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Engine, Row, text

from longline.core.batch import Hop
from longline.pipeline.policies.seed_scope import has_moved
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
    moved_to: str | None = None  # where it now lives, if the batch has taken that site or folder into its scope


_SEEDS = text(f"""
    SELECT s.text, s.error, first.state, first.reason, first.rule, trail.hops,
           (SELECT scope FROM batches WHERE id = :batch),
           coalesce((SELECT url FROM urls WHERE id = last.url_id AND id <> s.key), s.text) AS final_url,
           last.state AS final_state, last.reason AS final_reason
    FROM (SELECT * FROM seeds WHERE batch_id = :batch ORDER BY position LIMIT :limit) s
    LEFT JOIN LATERAL ({STANDING} WHERE m.url_id = s.key AND m.batch_id = :batch) first ON true
    CROSS JOIN LATERAL (
        WITH RECURSIVE hops(id, number) AS (
            SELECT s.key, 0 UNION ALL
            SELECT location, number + 1 FROM hops JOIN pages ON url_id = id
            WHERE first.state = 'redirected' AND state = 'redirected' AND location IS NOT NULL AND number < 100)
        SELECT (array_agg(id ORDER BY number DESC))[1] AS last_id,
               json_agg(json_build_array(
                   (SELECT url FROM urls WHERE urls.id = hops.id), (SELECT status FROM pages WHERE url_id = id)
               ) ORDER BY number) FILTER (WHERE first.state = 'redirected') AS hops
        FROM hops JOIN members ON url_id = id AND batch_id = :batch
    ) trail
    LEFT JOIN LATERAL ({STANDING} WHERE m.batch_id = :batch AND m.url_id = trail.last_id) last ON true
    ORDER BY s.position
""")


def seeds_of(engine: Engine, batch_id: int, limit: int | None = None) -> Iterator[Seed]:
    return _seeds(stream(engine, _SEEDS, {"batch": batch_id, "limit": limit}))


def first_seeds(connection: Connection, batch_id: int, limit: int) -> list[Seed]:
    return list(_seeds(connection.execute(_SEEDS, {"batch": batch_id, "limit": limit})))


def _seeds(rows: Iterable[Row[Any]]) -> Iterator[Seed]:
    for row in rows:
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
            moved_to=_moved_to(row.scope, [Hop(*hop) for hop in row.hops or ()], row.final_reason),
        )


def _moved_to(scope: str, trail: Sequence[Hop], final_reason: str | None) -> str | None:
    if final_reason in ("scope", "address", "blocked", "redirect"):  # it is not crawled there
        return None
    moves = (trail[end].url for end in range(len(trail) - 1, 0, -1) if has_moved(scope, trail[:end], trail[end].url))
    return next(moves, None)
