"""Retention: removes what was superseded too long ago, and frees its storage."""

from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Engine, text

from longline.core.errors import LonglineError
from longline.core.settings.model import Settings
from longline.runtime.removal.erasure import resume_purges
from longline.runtime.removal.requisite_removal import erase_unneeded, forecast_unneeded
from longline.runtime.removal.version_removal import remove_confirmations, remove_versions
from longline.state import change_log, link_lists, publications
from longline.state.bodies import has_body
from longline.state.db.engine import transact
from longline.state.versions import EXPIRED_CONFIRMATION, EXPIRED_VERSION
from longline.state.warc.compaction import WASTE, compact, merge_small_objects
from longline.state.warc.object_writer import sweep_orphans


@dataclass(frozen=True, kw_only=True)
class RetentionReport:
    versions: int
    confirmations: int  # records of 304s, and of answers that were held back
    deletes: int  # rows of the change feed
    files: int  # rewritten or deleted
    bytes_freed: int
    bytes_waiting: int  # dead, in files that are not worth rewriting yet
    merged: int = 0  # small S3 objects that went into larger ones
    troubles: list[str] = field(default_factory=list)  # what could not be done, and will be tried again
    requisites: int = 0  # that no page has needed for as long


_CUTOFF = text("SELECT now() - make_interval(secs => :retention)")
# What a run would do, for `--dry-run`.
_FORECAST = text(f"""
    WITH old AS (
        SELECT record, text_record, dom_record, request_record, content_hash FROM versions WHERE {EXPIRED_VERSION}),
    doomed AS (
        SELECT text_record AS id FROM old
        UNION ALL SELECT unnest(ARRAY[dom_record, request_record]) FROM old
        UNION ALL SELECT record FROM old o
            WHERE NOT EXISTS (SELECT FROM bodies WHERE content_hash = o.content_hash AND record = o.record)
        UNION ALL SELECT record FROM bodies b WHERE content_hash IN (SELECT content_hash FROM old) AND NOT EXISTS (
            SELECT FROM versions v WHERE {has_body("v", "b.content_hash")} AND ({EXPIRED_VERSION}) IS NOT TRUE)
        UNION ALL SELECT unnest(ARRAY[record, request_record]) FROM confirmations WHERE {EXPIRED_CONFIRMATION}
    ), dead AS (
        SELECT file_id, length, urgent, since FROM dead_records
        UNION ALL SELECT file_id, length, false, now() FROM records JOIN doomed USING (id)
    )
    SELECT (SELECT count(*) FROM old) AS versions,
           (SELECT count(*) FROM confirmations WHERE {EXPIRED_CONFIRMATION}) AS confirmations,
           (SELECT count(*) FROM changes WHERE deleted_at < :cutoff) AS deletes,
           count(*) FILTER (WHERE due) AS files,
           CAST(coalesce(sum(bytes) FILTER (WHERE due), 0) AS bigint) AS bytes_freed,
           CAST(coalesce(sum(bytes) FILTER (WHERE NOT due), 0) AS bigint) AS bytes_waiting
    FROM ({WASTE}) waste
""")


def apply_retention(engine: Engine, settings: Settings, dry_run: bool = False) -> RetentionReport:
    """Safe to interrupt, to run twice at once, and beside a crawl. It also ends purges that were interrupted."""
    with engine.connect() as connection:
        cutoff: datetime = connection.scalar(_CUTOFF, {"retention": settings.retention})
        if dry_run:
            gone = forecast_unneeded(connection, "u.until <= :cutoff", {"cutoff": cutoff}, "false")
            expected = connection.execute(_FORECAST, {"cutoff": cutoff}).one()
            return RetentionReport(**expected._mapping, requisites=gone.requisites)
    troubles = []
    try:
        resume_purges(engine, settings)
    except (LonglineError, OSError) as error:
        troubles.append(f"cannot finish a purge: {error}")
    change_log.publish(engine)  # it tells a change from a refetch by the versions that are about to go
    confirmations = remove_confirmations(engine, cutoff)
    versions = remove_versions(engine, cutoff)
    link_lists.remove_outdated(engine)
    gone = erase_unneeded(engine, settings, cutoff)
    deletes = change_log.expire_deletes(engine, cutoff)
    transact(engine, publications.lapse_abandoned)
    compacted = compact(engine, settings, only_urgent=False)
    merged = merge_small_objects(engine, settings)
    try:
        sweep_orphans(engine, settings.storage)
    except (LonglineError, OSError) as error:
        troubles.append(f"cannot delete the objects of failed uploads: {error}")
    return RetentionReport(
        versions=versions,
        confirmations=confirmations,
        deletes=deletes,
        files=compacted.files,
        bytes_freed=compacted.bytes_freed,
        bytes_waiting=compacted.bytes_waiting,
        merged=merged.files,
        requisites=gone.requisites,
        troubles=troubles + compacted.troubles + merged.troubles,
    )
