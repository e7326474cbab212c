"""How far a batch, or the whole corpus, has come."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, text

from longline.frontier.lanes import HAS_ROOM

_COUNTED = ("queued", "in_flight", "stored", "duplicate", "redirected", "skipped", "failed", "gone")


@dataclass(frozen=True, kw_only=True)
class Progress:
    """The number of URLs in each state. `reasons` splits them further: `reasons["skipped"]["robots"]`."""

    queued: int
    in_flight: int
    stored: int
    duplicate: int
    redirected: int
    skipped: int
    failed: int
    gone: int
    reasons: dict[str, dict[str, int]]

    @property
    def done(self) -> bool:
        return self.queued + self.in_flight == 0


_TALLIES = text("""
    SELECT batch_id, state, reason, sum(count) AS count FROM tallies
    WHERE CAST(:batch AS int) IS NULL OR batch_id = :batch GROUP BY 1, 2, 3 HAVING sum(count) > 0
""")
_BATCHES = text(f"""
    SELECT b.id, b.cancelled, b.used >= b.max_pages AS spent,
           (SELECT coalesce(sum(size), 0) FROM visits WHERE batch_id = b.id AND kind IN ('page', 'retry'))
           AS in_flight,
           (SELECT count(*) FROM lanes l JOIN frontier f USING (host_id, batch_id, kind)
            WHERE l.batch_id = b.id AND l.kind = 'retry' AND l.ready_at IS NOT NULL
              AND NOT EXISTS (SELECT FROM claims WHERE url_id = f.url_id)) AS retries,
           CASE WHEN NOT b.cancelled AND b.used < coalesce(b.max_pages, b.used + 1) AND b.max_pages_per_host IS NOT NULL
           THEN (SELECT count(*) FROM lanes l JOIN frontier f USING (host_id, batch_id, kind)
                 WHERE l.batch_id = b.id AND l.kind = 'page' AND NOT ({HAS_ROOM})) ELSE 0 END AS over_host_limit
    FROM batches b WHERE CAST(:batch AS int) IS NULL OR b.id = :batch
""")
_PAGES = 0  # the batch under which pages are tallied

Counts = Counter[tuple[str, str | None]]


def batch_progress(connection: Connection, batch_id: int) -> Progress:
    return _progress(_read(connection, batch_id)[batch_id])


def progress_by_batch(connection: Connection) -> dict[int, Progress]:
    return {batch_id: _progress(counts) for batch_id, counts in _read(connection, None).items() if batch_id != _PAGES}


def corpus_progress(connection: Connection) -> Progress:
    """Each page counts once. A URL that was never requested counts in each batch that knows it."""
    by_batch = _read(connection, None)
    total = by_batch.pop(_PAGES, Counter())
    of_pages = set(total)
    for counts in by_batch.values():
        total.update({key: count for key, count in counts.items() if key not in of_pages})
    return _progress(total)


def _read(connection: Connection, batch_id: int | None) -> dict[int, Counts]:
    by_batch: dict[int, Counts] = defaultdict(Counter)
    for batch, state, reason, count in connection.execute(_TALLIES, {"batch": batch_id}):
        by_batch[batch][state, reason] = int(count)
    for row in connection.execute(_BATCHES, {"batch": batch_id}):
        _split_queued(by_batch[row.id], row)
    return by_batch


def _split_queued(counts: Counts, batch: Any) -> None:
    """URLs beyond a limit stay in the frontier, in case it is raised, but they are not waiting for anything."""
    queued = counts.pop(("queued", None), 0)
    counts["in_flight", None] = min(queued, batch.in_flight)
    queued -= counts["in_flight", None]
    over_limit = max(queued - batch.retries, 0) if batch.spent else min(queued, batch.over_host_limit)
    held_back = queued if batch.cancelled else over_limit
    counts["skipped", "cancelled" if batch.cancelled else "budget"] = held_back
    counts["queued", None] = queued - held_back


def _progress(counts: Counts) -> Progress:
    states = dict.fromkeys(_COUNTED, 0)
    reasons: dict[str, dict[str, int]] = {}
    for (state, reason), count in counts.most_common():
        states[state] += count
        if reason and count:
            reasons.setdefault(state, {})[reason] = count
    return Progress(**states, reasons=reasons)
