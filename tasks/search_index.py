"""Beat's task that keeps the search index up, so that a search has little left to do."""

from msgspec.structs import replace

from longline.core.queue_names import PERIODIC_QUEUE
from longline.query.search.engines import search_engine
from longline.tasks.application import app, servers

_SECONDS = 2.5  # half of the time between its runs


def _index() -> None:
    engine, settings = servers().engine, servers().settings()
    if settings.search_url:
        from longline.query.search.opensearch_upkeep import keep_in_step

        keep_in_step(servers(), settings, _SECONDS)
        settings = replace(settings, search_url=None, search_index="on-demand")  # purges reach an index from before
    if settings.search_index == "always" or search_engine(engine, settings).exists():
        from longline.query.search.indexer import Indexer  # loads Tantivy

        Indexer(engine, settings).keep_up(settings.search_index, _SECONDS)


index = app.task(_index, name="longline.index", queue=PERIODIC_QUEUE, acks_late=False, shared=False, send_events=False)
