"""Picks a corpus's search engine."""

from sqlalchemy import Engine, text

from longline.core.settings.model import Settings
from longline.query.search.engine import SearchEngine
from longline.query.search.tantivy_folder import TantivyFolder

_CORPUS = text("SELECT left(CAST(id AS text), 8) FROM corpus")


def search_engine(database: Engine, settings: Settings) -> SearchEngine:
    with database.connect() as connection:
        corpus = connection.scalar(_CORPUS)  # one data folder may serve several databases
    if settings.search_url:
        from longline.query.search.opensearch.client import Client
        from longline.query.search.opensearch.indexes import OpenSearchIndexes

        return OpenSearchIndexes(database, Client(settings.search_url, settings.ca_file), corpus)
    return TantivyFolder(settings.data_path.absolute() / "search" / corpus)
