"""What has become of the versions that were written off."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import text

from longline.query.verify.faults import PRESENT, SHOWN, FaultLog
from longline.state.warc.stored_records import BODY_RECORD


@dataclass(frozen=True, kw_only=True)
class Loss:
    url: str
    fetched_at: datetime
    why: str


# A version is healed if all that it said can be read again, though its own record may be gone.
_FATES = f"""
    WITH fates AS (
        SELECT v.url, v.fetched_at, p.state, p.reason, p.version_at = v.fetched_at AS is_present, CASE
            WHEN p.version_at = v.fetched_at AND EXISTS (
                SELECT FROM frontier f JOIN batches b ON b.id = f.batch_id WHERE url_id = v.url_id AND NOT b.cancelled
            ) THEN 'waiting'
            WHEN EXISTS (
                SELECT FROM versions o JOIN records r ON r.id = coalesce(o.text_record, o.record)
                WHERE o.url_id = v.url_id
                  AND (o.content_hash, o.status, o.location) IS NOT DISTINCT FROM (v.content_hash, v.status, v.location)
            ) AND (v.dom_record IS NULL OR EXISTS (
                SELECT FROM versions o JOIN records r ON r.id = o.dom_record
                WHERE (o.url_id, o.content_hash) = (v.url_id, v.content_hash)
            )) AND (v.content_hash IS NULL OR {BODY_RECORD} IS NOT NULL)
            THEN 'healed' ELSE 'lost' END AS fate
        FROM losses JOIN versions v USING (url_id, fetched_at) JOIN {PRESENT} p USING (url_id)
    )
"""
_COUNTS = text(f"{_FATES} SELECT fate, count(*) AS total FROM fates GROUP BY 1")
_LOST = text(f"{_FATES} SELECT * FROM fates WHERE fate = 'lost' ORDER BY url, fetched_at LIMIT {SHOWN}")


def count_fates(log: FaultLog) -> dict[str, int]:
    return {"waiting": 0, "healed": 0, "lost": 0} | {row.fate: row.total for row in log.rows(_COUNTS)}


def first_losses(log: FaultLog) -> list[Loss]:
    return [
        Loss(url=row.url, fetched_at=row.fetched_at, why=_why(row.is_present, row.state, row.reason))
        for row in log.rows(_LOST)
    ]


def _why(is_present: bool, state: str, reason: str | None) -> str:
    if is_present:
        return "it has not been fetched again: its batch is cancelled, its host is dead, or a rule keeps it out"
    if state in ("stored", "duplicate"):
        return "the page has changed since"
    return f"the page is now {state} ({reason})"
