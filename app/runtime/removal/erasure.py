"""Carries purges out. Each is committed first, so that any later run can finish it."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy import Connection, Engine, text

from longline.core.errors import LonglineError
from longline.core.settings.model import Settings
from longline.core.states import Work
from longline.core.urls.keys import feed_id, host_id_of
from longline.pipeline.frontier import wall_probes
from longline.pipeline.store.withdrawal import withdraw
from longline.query.search.index_purge import PATIENCE, erase_words
from longline.runtime.removal.body_successors import move_shared_bodies
from longline.runtime.removal.requisite_removal import Erased, erase_unneeded, withdraw_requisites
from longline.runtime.removal.version_removal import remove_confirmations, remove_versions
from longline.state import (
    batch_urls,
    checks,
    frontier,
    host_queues,
    host_yields,
    link_lists,
    pages,
    purges,
    ranks,
    requisites,
    seeds,
    sitemaps_and_feeds,
    urls,
)
from longline.state.db.engine import transact
from longline.state.db.locks import ROUND_LOCK, take_lock
from longline.state.purges import TRUSTED_SECONDS, Purge
from longline.state.warc import warc_files
from longline.state.warc.compaction import compact
from longline.state.warc.folder_writer import cut_uncommitted_bytes
from longline.state.warc.object_writer import sweep_orphans
from longline.state.warc.removal_turns import in_turn

WAVE = 20_000  # URLs that are purged together. Each commit to their hosts reads through them meanwhile.
CHUNK = 500


@dataclass(frozen=True, kw_only=True)
class PurgeReport:
    urls: int
    versions: int
    files: int  # rewritten or deleted
    bytes_freed: int
    batches: dict[str, int] = field(default_factory=dict)  # by name, how many of the pages each held
    requisites: int = 0  # with those that only these pages needed
    tables: list[str] = field(default_factory=list)  # where tables were published, which may still hold them


def in_chunks(ids: Sequence[str], *, bars: bool) -> list[Purge]:
    return [Purge.of_urls(ids[start : start + CHUNK], bars=bars) for start in range(0, len(ids), CHUNK)]


def erase(
    engine: Engine, settings: Settings, waves: Iterable[Sequence[Purge]], feeds: Collection[str] = ()
) -> PurgeReport:
    """Returns only once the bytes are gone from the WARC files. `feeds` are ids of feeds to stop reading."""
    erased, gone = 0, Erased()
    for wave in waves:
        for purge in wave:
            transact(engine, partial(_begin, purge, feeds))
        try:
            counts = _carry_out(engine, settings, wave)
        except (LonglineError, OSError) as error:
            raise _unfinished([str(error)]) from None
        erased, gone = erased + counts[0], gone.plus(counts[1])
    try:
        gone = gone.plus(erase_unneeded(engine, settings))
    except (LonglineError, OSError) as error:
        raise _unfinished([str(error)]) from None
    time.sleep(TRUSTED_SECONDS)
    compacted = compact(engine, settings, only_urgent=True)
    if compacted.troubles:
        raise _unfinished(compacted.troubles)
    return PurgeReport(
        urls=erased,
        versions=gone.versions,
        files=compacted.files,
        bytes_freed=compacted.bytes_freed,
        requisites=gone.requisites,
    )


def resume_purges(engine: Engine, settings: Settings) -> None:
    """Leaves the files to the caller's compaction."""
    with engine.connect() as connection:
        unfinished = purges.unfinished(connection)
    if unfinished:
        _carry_out(engine, settings, unfinished, patience=90)  # it may hold one of the crawl's workers
    erase_unneeded(engine, settings)


def _begin(purge: Purge, feeds: Collection[str], connection: Connection) -> None:
    purges.begin(connection, purge)
    if purge.bars:
        for url in requisites.urls_by_id(connection, purge.only).values():  # its row as a page will keep it out
            urls.add_if_new(connection, url)
        own = map(feed_id, urls.by_id(connection, purge.only).values())
        sitemaps_and_feeds.remove_purged(connection, purge, [*feeds, *own])
        seeds.remove_purged(connection, purge)


def _carry_out(
    engine: Engine, settings: Settings, wave: Sequence[Purge], patience: float = PATIENCE
) -> tuple[int, Erased]:
    """Each step may be repeated, and does nothing once another run has finished the purge."""
    erased = versions = withdrawn = 0
    for purge in wave:
        after: str | None = None
        while ids := in_turn(engine, partial(_withdraw_pages, settings, purge, after)):
            if purge.bars:
                transact(engine, partial(_dequeue, ids))
            erased, after = erased + len(ids), ids[-1]
        withdrawn += in_turn(engine, partial(withdraw_requisites, purge))
    erase_words(engine, settings, [span for purge in wave for span in purge.spans], patience)
    for purge in wave:
        remove_confirmations(engine, purge)
        versions += remove_versions(engine, purge)
    for purge in wave:  # afterwards, so that no body moves to a page that is about to go
        move_shared_bodies(engine, settings, purge)
    cut_uncommitted_bytes(engine, settings.storage.folder)
    sweep_orphans(engine, settings.storage, wait=True)
    for purge in wave:
        in_turn(engine, partial(_finish, purge))
    return erased, Erased(withdrawn, versions)


def _withdraw_pages(settings: Settings, purge: Purge, after: str | None, connection: Connection) -> Sequence[str]:
    """Takes the next URLs out of the corpus."""
    following = text(f"""
        SELECT id FROM urls WHERE {purge.covers("id")} AND (CAST(:after AS uuid) IS NULL OR id > :after)
          AND {purges.IS_UNFINISHED} ORDER BY id LIMIT 1000
    """)
    ids = connection.scalars(following, {**purge.parameters, "after": after}).all()
    withdraw(connection, ids, pages.mark_purged, settings)
    if purge.bars:
        batch_urls.mark_purged(connection, ids)
    checks.remove(connection, ids)
    ranks.remove(connection, ids)
    for host, own in _by_host(ids).items():
        wall_probes.forget(connection, host, own)
    return ids


def _dequeue(ids: Sequence[str], connection: Connection) -> None:
    take_lock(connection, ROUND_LOCK)  # between the dispatcher's rounds
    frontier.remove_unclaimed(connection, ids)


def _finish(purge: Purge, connection: Connection) -> None:
    """The rewrites take in what retention removed earlier, and has not yet found worth one."""
    warc_files.hurry_rewrites_of(connection, purge)
    for first, last in purge.spans:
        if first != last:  # a whole host
            link_lists.remove_unused(connection, host_id_of(first))
    if free := purges.finish(connection, purge):
        pages.forget_purged(connection, free)
        requisites.forget_unused(connection, free)
        for host in _by_host(free):
            host_yields.forget(connection, host)
        for batch, link in batch_urls.unmark_purged(connection, free):  # another batch has come upon them meanwhile
            host_queues.wake(connection, frontier.add(connection, batch, [(link, Work.PAGE)]))


def _by_host(ids: Iterable[str]) -> dict[int, list[str]]:
    groups = defaultdict(list)
    for page in ids:
        groups[host_id_of(page)].append(page)
    return groups


def _unfinished(troubles: Sequence[str]) -> LonglineError:
    more = f" (and {len(troubles) - 1:,} more files)" if len(troubles) > 1 else ""
    return LonglineError(f"the pages are withdrawn, but bytes remain: {troubles[0]}{more}; mend that and purge again")
