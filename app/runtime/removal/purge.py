"""Erases a URL or a host on request. The request is committed first, so that any later run can finish it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection, Engine, text

from longline.core.errors import LonglineError, UsageError
from longline.core.plain_text import one_line
from longline.core.settings.model import Settings
from longline.core.urls.keys import feed_id, host_id_of, url_id
from longline.pipeline.frontier import wall_probes
from longline.pipeline.store.withdrawal import withdraw
from longline.query.search.index_purge import PATIENCE, erase_words
from longline.query.url_lookup import meant_urls
from longline.runtime.removal.body_successors import move_shared_bodies
from longline.runtime.removal.version_removal import remove_confirmations, remove_versions
from longline.state import batch_urls, checks, frontier, pages, purges, ranks, seeds, sitemaps_and_feeds
from longline.state.db.engine import transact
from longline.state.db.locks import ROUND_LOCK, take_lock
from longline.state.purges import TRUSTED_SECONDS, Purge
from longline.state.warc import warc_files
from longline.state.warc.compaction import compact
from longline.state.warc.folder_writer import cut_uncommitted_bytes
from longline.state.warc.object_writer import sweep_orphans
from longline.state.warc.removal_turns import in_turn

_CHUNK = 1000


@dataclass(frozen=True, kw_only=True)
class PurgeReport:
    urls: int
    versions: int
    files: int  # rewritten or deleted
    bytes_freed: int


_KNOWN = text("""
    SELECT EXISTS (SELECT FROM urls WHERE id BETWEEN :first AND :last)
        OR EXISTS (SELECT FROM listings WHERE url_id = :feed)
""")
_URLS = text(f"""
    SELECT id FROM urls WHERE id BETWEEN :first AND :last AND (CAST(:after AS uuid) IS NULL OR id > :after)
      AND {purges.IS_UNFINISHED} ORDER BY id LIMIT {_CHUNK}
""")


def purge(engine: Engine, settings: Settings, url_or_host: str) -> PurgeReport:
    """Returns only once the bytes are gone from the WARC files."""
    with engine.connect() as connection:
        meant = _spans_of(connection, url_or_host)
        spans = [span for span in meant if connection.scalar(_KNOWN, span._asdict())]
    if not spans:
        raise LonglineError(f"nothing to purge: the corpus does not know {one_line(url_or_host, 200)}")
    for span in spans:
        transact(engine, partial(_begin, span))
    try:
        counts = [_carry_out(engine, settings, span) for span in spans]
    except (LonglineError, OSError) as error:
        raise _unfinished([str(error)]) from None
    time.sleep(TRUSTED_SECONDS)
    compacted = compact(engine, settings, only_urgent=True)
    if compacted.troubles:
        raise _unfinished(compacted.troubles)
    urls, versions = map(sum, zip(*counts, strict=True))
    return PurgeReport(urls=urls, versions=versions, files=compacted.files, bytes_freed=compacted.bytes_freed)


def resume_purges(engine: Engine, settings: Settings) -> None:
    """Leaves the files to the caller's compaction."""
    with engine.connect() as connection:
        spans = purges.unfinished(connection)
    for span in spans:
        _carry_out(engine, settings, span, patience=90)  # it may hold one of the crawl's workers


def _spans_of(connection: Connection, typed: str) -> list[Purge]:
    """A name alone is a host."""
    urls = meant_urls(connection, typed)
    ids = [url_id(url) for url in urls]
    host = host_id_of(ids[0])
    if any(mark in typed for mark in "/\\?#"):
        return [Purge(page, page, host, feed_id(url)) for page, url in zip(ids, urls, strict=True)]
    if ":" in typed.rpartition("]")[2]:
        raise UsageError(f"a host is purged on all its ports: give it without one, or give a whole URL: {urls[-1]}")
    return [Purge(ids[0][:16] + "0" * 16, ids[0][:16] + "f" * 16, host)]


def _begin(span: Purge, connection: Connection) -> None:
    purges.begin(connection, span)
    sitemaps_and_feeds.remove_between(connection, span.first, span.last, span.feed)
    seeds.remove_between(connection, span.first, span.last)


def _carry_out(engine: Engine, settings: Settings, span: Purge, patience: float = PATIENCE) -> tuple[int, int]:
    """Each step may be repeated, and does nothing once another run has finished the purge."""
    urls = 0
    after: str | None = None
    while ids := in_turn(engine, partial(_withdraw_pages, settings, span, after)):
        transact(engine, partial(_dequeue, ids))
        urls, after = urls + len(ids), ids[-1]
    erase_words(engine, settings, [(span.first, span.last)], patience)
    remove_confirmations(engine, span)
    versions = remove_versions(engine, span)
    move_shared_bodies(engine, settings, span)
    cut_uncommitted_bytes(engine, settings.storage.folder)
    sweep_orphans(engine, settings.storage, wait=True)
    in_turn(engine, partial(_finish, span))
    return urls, versions


def _withdraw_pages(settings: Settings, span: Purge, after: str | None, connection: Connection) -> Sequence[str]:
    """Takes the next URLs out of the corpus."""
    ids = connection.scalars(_URLS, {**span._asdict(), "after": after}).all()
    withdraw(connection, ids, pages.mark_purged, settings)
    batch_urls.mark_purged(connection, ids)
    checks.remove(connection, ids)
    ranks.remove(connection, ids)
    wall_probes.forget(connection, host_id_of(span.first), ids)
    return ids


def _dequeue(ids: Sequence[str], connection: Connection) -> None:
    take_lock(connection, ROUND_LOCK)  # between the dispatcher's rounds
    frontier.remove_unclaimed(connection, ids)


def _finish(span: Purge, connection: Connection) -> None:
    """The rewrites take in what retention removed earlier, and has not yet found worth one."""
    warc_files.hurry_rewrites_between(connection, span.first, span.last)
    purges.finish(connection, span)


def _unfinished(troubles: Sequence[str]) -> LonglineError:
    more = f" (and {len(troubles) - 1:,} more files)" if len(troubles) > 1 else ""
    return LonglineError(f"the pages are withdrawn, but bytes remain: {troubles[0]}{more}; mend that and purge again")
