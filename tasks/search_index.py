"""Beat's task that keeps the search index up, so that a search has little left to do."""

from longline.core.queue_names import PERIODIC_QUEUE
from longline.query.search.index_state import is_beats_turn
from longline.tasks.application import app, servers

_SECONDS = 2.5  # half of the time between its runs


def _index() -> None:
    engine, settings = servers().engine, servers().settings()
    if is_beats_turn(engine, settings.search_index):
        from longline.query.search.indexer import keep_up  # loads NumPy

        keep_up(engine, settings.storage, _SECONDS)


index = app.task(_index, name="longline.index", queue=PERIODIC_QUEUE, acks_late=False, shared=False, send_events=False)
