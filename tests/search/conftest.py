import pytest
from outside.opensearch import shared_server
from search.rig import OpenSearch, Shelf, Tantivy
from servers.rig import sql

from longline import Crawler
from longline.runtime.private_servers.private import PrivateServers

_TABLES = """
    pages urls versions bodies members batches ranks tallies changes change_log search_erasures
    records warc_files dead_records purges
"""


@pytest.fixture(scope="session")
def search_engine(request):
    """The engine under test: OpenSearch under `--outside`. Only the files that are named for one know which it is."""
    return OpenSearch(shared_server()) if request.config.getoption("--outside") else Tantivy()


def pytest_itemcollected(item):
    is_for_both = "shelf" in item.fixturenames and item.path.name != "test_tantivy.py"
    if is_for_both and item.config.getoption("--outside"):
        item.add_marker("outside")


@pytest.fixture(scope="session")
def plainest(tmp_path_factory, search_engine):
    """A corpus in the least that a user may have: SQL_ASCII, the C locale, and no superuser."""
    folder = tmp_path_factory.mktemp("search")
    with PrivateServers(folder) as servers:
        sql(
            servers.database_url,
            "CREATE ROLE owner LOGIN",
            "CREATE ROLE reader LOGIN IN ROLE pg_read_all_data",
            "CREATE DATABASE plain OWNER owner ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0",
        )
        database_url = servers.database_url.replace("/postgres?", "/plain?") + "&user=owner"
        with Crawler(
            folder, database_url=database_url, redis_url=servers.redis_url, **search_engine.settings
        ) as crawler:
            yield crawler


@pytest.fixture
def shelf(plainest, search_engine):
    """An empty corpus."""
    shelf = Shelf(plainest, search_engine)
    search_engine.clear(shelf)
    shelf.sql("".join(f"DELETE FROM {table};" for table in _TABLES.split()))
    shelf.sql("UPDATE corpus SET ranked_at = NULL, ranked_pages = 0; UPDATE change_positions SET expired = 0")
    yield shelf
    shelf.writer.finish()
