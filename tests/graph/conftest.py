import pytest
from sqlalchemy import text

from longline.runtime.private_servers.private import PrivateServers
from longline.state.db import schema
from longline.state.db.engine import open_engine


@pytest.fixture(scope="session")
def database_url(tmp_path_factory):
    with PrivateServers(tmp_path_factory.mktemp("graph")) as servers:
        yield servers.database_url


@pytest.fixture
def engine(database_url):
    """An empty corpus."""
    engine = open_engine(database_url)
    schema.migrate(engine)
    with engine.begin() as connection:
        connection.execute(text("TRUNCATE pages, urls, members, versions, ranks, tallies CASCADE"))
        connection.execute(text("UPDATE corpus SET ranked_at = NULL, ranked_pages = 0, ranks_loaded = false"))
    yield engine
    engine.dispose()
