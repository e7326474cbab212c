"""A search, as the command and the API share it: check what was asked, catch up, and look."""

import logging
from collections.abc import Callable, Generator, Sequence

from longline.core.errors import UsageError
from longline.core.timer import Every
from longline.query.search.hits import Hit, find_hits
from longline.query.search.indexer import Report, prepare_for_search
from longline.query.search.search_query import Names, read_query
from longline.state.batches import find_batches
from longline.state.connections import Connections

log = logging.getLogger("longline")


def search(
    open_servers: Callable[[], Connections],
    text: str,
    host: Names,
    batches: Sequence[str] | None,
    language: Names,
    limit: int,
    report: Report,
    warn: Callable[[str], None],
) -> Generator[Hit]:
    """A mistake is reported before any server starts. The index is up to date before this returns."""
    query = read_query(text, host, language)
    if isinstance(limit, bool) or not isinstance(limit, int) or limit < 1:
        raise UsageError(f"the limit must be a whole number from 1 up, not {limit!r}")
    servers = open_servers()
    engine, storage = servers.engine, servers.settings().storage
    with engine.connect() as connection:
        batch_ids = find_batches(connection, batches)
    prepare_for_search(engine, storage, report, warn)
    return find_hits(engine, storage, query, batch_ids, limit, warn)


def log_progress() -> Report:
    due = Every(5)

    def report(done: int, total: int) -> None:
        if done == total or due():
            log.info("indexed %d of %d pages", done, total)

    return report
