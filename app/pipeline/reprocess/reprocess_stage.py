"""What a worker does with a chunk of pages to read again."""

import logging
from collections import deque
from collections.abc import Collection
from functools import cache, partial

from sqlalchemy import Connection

from longline.core.errors import LonglineError
from longline.core.settings.batch_settings import NO_SETTINGS, BatchSettings, read_with
from longline.core.settings.model import Settings
from longline.core.settings.recipe import shaping_values
from longline.core.timer import Every
from longline.core.urls.resolve import host_of
from longline.pipeline.parse.body_reader import BodyReader
from longline.pipeline.reprocess.chunk import Chunk, ChunkOrder, ChunkReport
from longline.pipeline.reprocess.outdated import is_outdated
from longline.pipeline.reprocess.rereading import reread_version
from longline.pipeline.reprocess.rewriting import rewrite
from longline.pipeline.store.commit import Store
from longline.plugins.active import names_plugin
from longline.plugins.runner import NotLoadable
from longline.state import current_versions
from longline.state.connections import Connections
from longline.state.current_versions import StoredVersion
from longline.state.db.engine import cause_of, transact
from longline.state.page_readers import readers_of

log = logging.getLogger(__name__)


def reprocess_chunk(servers: Connections, store: Store, token: str) -> None:
    chunk = Chunk(servers.redis, servers.prefix, token)
    if (order := chunk.order()) is None:
        return
    try:
        report = _reprocess(servers, store, chunk, order)
    except Exception as error:  # the command that waits must hear of it
        log.exception("cannot read pages again")
        report = ChunkReport(error=cause_of(error))
    chunk.put_report(report)


def _reprocess(servers: Connections, store: Store, chunk: Chunk, order: ChunkOrder) -> ChunkReport:
    settings, strikes, each_second = servers.settings.refresh(), chunk.count_delivery(), Every(1)
    if order.shaping != shaping_values(settings):
        return ChunkReport(error="the workers have other settings. If longline.toml has changed, restart them")
    if strikes.hopeless:
        raise RuntimeError("workers keep dying on the same pages")

    def keep_chunk() -> None:
        if each_second():
            chunk.mark_working(settings.lease_seconds + 2 * settings.parse_deadline)

    def load(ids: Collection[str]) -> dict[str, StoredVersion]:
        with servers.engine.connect() as connection:
            return current_versions.load(connection, ids)

    @cache
    def reader_for(own: BatchSettings) -> tuple[BodyReader, Settings]:
        chosen = read_with(settings, own, order.flags)
        return BodyReader(chosen, strikes, keep_chunk, anchors=False), chosen

    with servers.engine.connect() as connection:
        readers = readers_of(connection, order.ids)
    rereadings, left, waiting = [], [], deque(load(order.ids).values())
    while waiting:
        old = waiting.popleft()
        keep_chunk()
        try:
            reader, own = reader_for(readers.get(old.id, NO_SETTINGS))
            if is_outdated(old.recipe, old.read_by, host_of(old.url), own):
                rereadings.append(reread_version(old, reader, own))
        except NotLoadable as error:
            if names_plugin(read_with(settings, NO_SETTINGS, order.flags), error.name):  # every page would meet it
                raise
            left.append(f"{old.url}: {error}")
        except LonglineError as error:
            if (now := load([old.id]).get(old.id)) and now.places == old.places:
                left.append(f"{old.url}: {error}")
            elif now:  # retention or a purge has moved its records
                waiting.append(now)

    def commit(connection: Connection) -> int:
        write_bytes = partial(store.write_bytes, connection, settings=settings)
        with connection.begin_nested() as attempt:
            changed = rewrite(
                connection, rereadings, settings, order.flags, (lambda _: None) if order.dry_run else write_bytes
            )
            if order.dry_run:
                attempt.rollback()
        return changed

    return ChunkReport(len(rereadings), transact(servers.engine, commit) if rereadings else 0, left)
