"""Takes the words of purged pages out of the index."""

from collections.abc import Sequence

from sqlalchemy import Engine

from longline.core.errors import LonglineError
from longline.core.settings.model import Settings
from longline.query.search.engines import search_engine
from longline.state import search_tables
from longline.state.db.engine import transact


def erase_words(database: Engine, settings: Settings, spans: Sequence[tuple[str, str]]) -> None:
    """For pages that are withdrawn already: those from the first to the last id of each span.

    Give many at once, as each call may index a large part of the corpus again. The indexes of other machines find the
    spans in the database.
    """
    transact(database, lambda connection: search_tables.note_erasures(connection, spans))
    engine = search_engine(database, settings)
    if engine.exists():  # one that is begun from now on cannot read the pages
        if obstacle := engine.obstacle():
            raise LonglineError(f"the search index cannot be changed, as {obstacle}")
        from longline.query.search.indexer import Indexer  # loads Tantivy

        Indexer(database, settings).erase()
