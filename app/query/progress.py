"""How far a batch, or the whole corpus, has come."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, text

from longline.query.over_limit import count_held_back, gauge_held_back
from longline.state.batch_activity import IS_BUSY
from longline.state.batch_steps import BELOW_MAX_PAGES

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
    busy: bool = False

    @property
    def done(self) -> bool:
        """As `Batch.wait` means it: no page, old or new, is due within a minute. Some may wait for a parked host."""
        return not self.busy


@dataclass(frozen=True)
class Overview:
    corpus: Progress
    batches: dict[int, Progress]
    estimated: bool  # the split between `queued` and the reason `budget`


_TALLIES = text("""
    SELECT batch_id, state, reason, sum(count) AS count FROM tallies
    WHERE CAST(:batch AS int) IS NULL OR batch_id = :batch GROUP BY 1, 2, 3 HAVING sum(count) > 0
""")
_BATCHES = text(f"""
    SELECT id, cancelled, NOT {BELOW_MAX_PAGES} AS spent, max_pages_per_host, scope,
           coalesce(in_flight, 0) AS in_flight, {IS_BUSY} AS busy
    FROM batches b LEFT JOIN (
        SELECT batch_id AS id, sum(size) AS in_flight FROM visits WHERE kind IN ('page', 'retry') GROUP BY 1
    ) held USING (id) WHERE CAST(:batch AS int) IS NULL OR id = :batch
""")
# How often the batches' counts repeat a page that several of them hold.
_REPEATS = text("""
    SELECT state, reason, sum(holders - 1) FROM (
        SELECT state, reason, count(*) AS holders FROM members
        WHERE batch_id + 0 = ANY(:batches) AND reached GROUP BY url_id, 1, 2) pages GROUP BY 1, 2
""")
_PAGES = 0  # the batch under which pages are tallied

Counts = Counter[tuple[str, str | None]]


def batch_progress(connection: Connection, batch_id: int, *, quickly: bool = False) -> Progress:
    """`quickly` estimates, in a large frontier, how many URLs lie beyond the batch's limits."""
    by_batch, busy, _ = _read(connection, batch_id, quickly=quickly)
    return _progress(by_batch[batch_id], batch_id in busy)


def joint_progress(connection: Connection, batches: Sequence[int]) -> Progress:
    """Of some batches, counted as `corpus_progress` counts all."""
    total, busy = Counts(), False
    for batch in batches:
        by_batch, is_busy, _ = _read(connection, batch)
        total, busy = total + by_batch[batch], busy or bool(is_busy)
    for state, reason, repeats in connection.execute(_REPEATS, {"batches": list(batches)}) if batches[1:] else ():
        total[state, reason] -= int(repeats)
    return _progress(total, busy)


def progress_by_batch(connection: Connection) -> dict[int, Progress]:
    return _overview(*_read(connection, None)).batches


def corpus_progress(connection: Connection) -> Progress:
    """Each page counts once. A URL that was never requested counts in each batch that knows it."""
    return _overview(*_read(connection, None)).corpus


def overview(connection: Connection) -> Overview:
    """The same counts, in a time that does not grow with the frontier."""
    return _overview(*_read(connection, None, quickly=True))


def _overview(by_batch: dict[int, Counts], busy: set[int], estimated: bool) -> Overview:
    total = by_batch.pop(_PAGES, Counter())
    of_pages = set(total)
    for counts in by_batch.values():
        total.update({key: count for key, count in counts.items() if key not in of_pages})
    batches = {batch: _progress(counts, batch in busy) for batch, counts in by_batch.items()}
    return Overview(_progress(total, bool(busy)), batches, estimated)


def _read(
    connection: Connection, batch_id: int | None, *, quickly: bool = False
) -> tuple[dict[int, Counts], set[int], bool]:
    """URLs beyond a limit stay in the frontier, in case it is raised, but they are not waiting for anything."""
    by_batch: dict[int, Counts] = defaultdict(Counter)
    batches = connection.execute(_BATCHES, {"batch": batch_id}).all()  # first, so that done counts are final
    queued = {}
    for tallied, state, reason, count in connection.execute(_TALLIES, {"batch": batch_id}):
        by_batch[tallied][state, reason] = int(count)
    for batch in batches:
        counts = by_batch[batch.id]
        counts["in_flight", None] = min(counts["queued", None], batch.in_flight)
        queued[batch.id] = counts["queued", None] - counts["in_flight", None]

    limited = [b for b in batches if queued[b.id] and not b.cancelled and (b.spent or b.max_pages_per_host is not None)]
    if quickly:
        over_limit, estimated = gauge_held_back(connection, limited, queued)
    else:
        over_limit, estimated = count_held_back(connection, limited, queued), False
    for batch in batches:
        held_back = queued[batch.id] if batch.cancelled else over_limit.get(batch.id, 0)
        by_batch[batch.id]["skipped", "cancelled" if batch.cancelled else "budget"] = held_back
        by_batch[batch.id]["queued", None] = queued[batch.id] - held_back
    return by_batch, {batch.id for batch in batches if batch.busy}, estimated


def _progress(counts: Counts, busy: bool) -> Progress:
    states = dict.fromkeys(_COUNTED, 0)
    reasons: dict[str, dict[str, int]] = {}
    for (state, reason), count in counts.most_common():
        states[state] += count
        if reason and count:
            reasons.setdefault(state, {})[reason] = count
    return Progress(**states, reasons=reasons, busy=busy)
