"""Takes the words of purged pages out of the index."""

from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Engine

from longline.core.errors import LonglineError
from longline.core.settings.model import Settings
from longline.query.search.engines import search_engine
from longline.state import search_tables
from longline.state.db.engine import transact

PATIENCE = 3600.0  # seconds for which a purge waits on an engine that erases in the background


def erase_words(
    database: Engine, settings: Settings, spans: Sequence[tuple[str, str]], patience: float = PATIENCE
) -> None:
    """For pages that are withdrawn already: those from the first to the last id of each span.

    Give many at once, as each call may index a large part of the corpus again. The indexes of other machines find the
    spans in the database.
    """
    transact(database, lambda connection: search_tables.note_erasures(connection, spans))
    if settings.search_url:  # an embedded index may be left from before
        _erase(database, replace(settings, search_url=None), patience)
    _erase(database, settings, patience)


def _erase(database: Engine, settings: Settings, patience: float) -> None:
    engine = search_engine(database, settings)
    if engine.exists():  # one that is begun from now on cannot read the pages
        if obstacle := engine.obstacle():
            raise LonglineError(f"the search index cannot be changed, as {obstacle}")
        from longline.query.search.indexer import Indexer, patiently  # loads Tantivy

        patiently(Indexer(database, settings).erase, patience)
