"""In SQL: the gap of a host, as `h`, and when it may next be asked. These take `gap_parameters`."""

from longline.core.settings.batch_settings import corpus_of
from longline.core.settings.model import Settings
from longline.state.batch_steps import BELOW_MAX_PAGES
from longline.state.batches import IS_RUNNING
from longline.state.incarnations import LOST_LEASES_END

# Whether the limits of a batch, as `b`, leave room for the work of a queue, as `l`.
HOST_IS_SPENT = """b.max_pages_per_host IS NOT NULL AND b.max_pages_per_host <= (
    SELECT coalesce(max(used), 0) FROM lanes own
    WHERE (own.host_id, own.batch_id, own.kind) = (l.host_id, b.id, 'page'))"""
HAS_ROOM = f"""
    NOT b.cancelled
    AND (l.kind NOT IN ('page', 'listing') OR ({BELOW_MAX_PAGES} AND NOT ({HOST_IS_SPENT})))
"""
# The hosts from which somebody is waiting for one page. Other batches stand back.
AWAITED_HOSTS = """ARRAY(
    SELECT l.host_id FROM batches b, LATERAL (
        SELECT host_id FROM lanes WHERE batch_id = b.id AND ready_at IS NOT NULL AND rank IS NOT NULL OFFSET 0) l
    WHERE b.expires_at > now())"""
_HAS_WORK = f"""(l.rank IS NOT NULL AND l.ready_at < now() + interval '1 minute' AND {HAS_ROOM}
    OR EXISTS (SELECT FROM visits WHERE host_id = l.host_id AND batch_id = b.id AND size > 0))"""
_DELAY = "coalesce(b.delay, :delay)"


def longest_delay(other_than: str = "NULL", last: str = "NULL") -> str:
    """Among the batches that have work on the host, and the one that asked `last`. Null if there is none."""
    return f"""(
        SELECT max({_DELAY}) FROM lanes l JOIN batches b ON b.id = l.batch_id
        WHERE l.host_id = h.id AND {IS_RUNNING} AND b.id IS DISTINCT FROM {other_than}
          AND (b.id = {last} OR {_HAS_WORK})
    )"""


# Where all batches agree, that is found once a statement, and no host's queues are read.
_AGREED = f"(SELECT max({_DELAY}) FROM batches b WHERE {IS_RUNNING} HAVING max({_DELAY}) = min({_DELAY}))"
HOST_HELD_UNTIL = "greatest(h.next_at, h.walled_until)"


def chosen_gap(otherwise: str) -> str:
    """By users, as against robots.txt. `otherwise` is for a host on which no batch has work."""
    return f"greatest(:min_delay, coalesce(h.delay, {_AGREED}, {longest_delay(last='h.last_batch')}, {otherwise}))"


# After a failover any host may be held under a lease of which this server has never heard.
_LAST_REQUEST = f"greatest(h.last_request_at, {LOST_LEASES_END})"


def host_ready_at(gap: str, last_request: str = _LAST_REQUEST) -> str:
    return f"greatest({HOST_HELD_UNTIL}, {last_request} + make_interval(secs => {gap}))"


CHOSEN_GAP = chosen_gap(":delay")
HOST_GAP = f"greatest(h.crawl_delay, {CHOSEN_GAP})"
HOST_READY_AT = host_ready_at(HOST_GAP)


def gap_parameters(settings: Settings) -> dict[str, float]:
    corpus = corpus_of(settings)
    lease = {"fetch_deadline": corpus.fetch_deadline, "lease_seconds": corpus.lease_seconds}
    return {"delay": corpus.delay, "min_delay": settings.min_delay, **lease}
