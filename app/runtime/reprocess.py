"""Has the workers read the outdated pages again. All progress is in the database, so it may be interrupted."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from longline.core.errors import LonglineError
from longline.core.settings.batch_settings import for_batch, reading_flags
from longline.core.settings.recipe import shaping_values
from longline.pipeline.reprocess.chunk import Chunk, ChunkOrder, ChunkReport
from longline.query.document_filters import Filters
from longline.query.outdated import count_outdated, outdated_in_chunks
from longline.runtime.errands import Errands
from longline.runtime.preflight import require_usable
from longline.runtime.servers import Servers

_CHUNK_PAGES = 100
_MOST_EXAMPLES = 5


@dataclass(frozen=True, kw_only=True)
class ReprocessReport:
    outdated: int  # pages, at the start
    read: int = 0
    changed: int = 0  # in text, description, fields or state
    left: int = 0  # as they were, since they could not be read
    troubles: list[str] = field(default_factory=list)  # why, for a few of those

    def plus(self, chunk: ChunkReport) -> "ReprocessReport":
        return ReprocessReport(
            outdated=self.outdated,
            read=self.read + chunk.read,
            changed=self.changed + chunk.changed,
            left=self.left + len(chunk.left),
            troubles=(self.troubles + chunk.left)[:_MOST_EXAMPLES],
        )


def reprocess(
    servers: Servers, tend: Callable[[], object], filters: Filters, flags: Mapping[str, Any], dry_run: bool
) -> Iterator[tuple[ReprocessReport, str | None]]:
    """Yields many times a second what is done so far, and what holds the work up. `tend` keeps the workers running."""
    settings, reading = servers.settings.refresh(), reading_flags(flags)
    require_usable(for_batch(settings, reading))
    report = ReprocessReport(outdated=count_outdated(servers.engine, settings, filters, reading, failed=True))
    yield report, None
    if not report.outdated:
        return
    chunks = outdated_in_chunks(servers.engine, settings, filters, reading, _CHUNK_PAGES)
    with closing(Errands(servers, Chunk, tend)) as under_way:
        while True:
            # Enough to keep the workers busy, and too few to hold up a crawl's pages in the same queue.
            for ids in islice(chunks, max(2 * under_way.processes - len(under_way), 0)):
                under_way.send(ChunkOrder(ids, dry_run, shaping_values(settings), reading), len(ids))
            if not under_way:
                return
            for done in under_way.take_reports():
                if done.error:
                    raise LonglineError(f"cannot read pages again: {done.error}")
                report = report.plus(done)
            yield report, under_way.trouble
