"""Beat's turn at the shared index. Its worker also stores pages, so OpenSearch's troubles must cost it little."""

import logging
import time

from longline.core.errors import LonglineError
from longline.core.settings.model import Settings
from longline.query.search.engine import Busy
from longline.query.search.indexer import Indexer
from longline.state.connections import Connections
from longline.state.index_trouble import clear_index_trouble, is_index_resting, read_index_trouble, report_index_trouble

log = logging.getLogger("longline")

REST = 9  # times as long as a failed turn took: at most a tenth of one process's time is lost


def keep_in_step(servers: Connections, settings: Settings, seconds: float) -> None:
    redis, prefix = servers.redis, servers.prefix
    if is_index_resting(redis, prefix):
        return
    indexer, began = Indexer(servers.engine, settings), time.monotonic()
    try:
        # The turn comes first, so that only one process at a time can be waiting for OpenSearch.
        with indexer.engine.turn(wait=False) as is_ours:
            if not is_ours:
                return
            indexer.keep_up("on-demand" if settings.search_index == "on-demand" else "always", seconds)
    except Busy:
        pass
    except LonglineError as error:
        if str(error) != read_index_trouble(redis, prefix):
            log.warning("the search index falls behind: %s", error)
        report_index_trouble(redis, prefix, str(error), REST * (time.monotonic() - began))
        return
    clear_index_trouble(redis, prefix)
