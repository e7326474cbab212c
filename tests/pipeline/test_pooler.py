"""Longline behind a real PgBouncer."""

import contextlib
import threading
import uuid

import psycopg2
import pytest
from pipeline.company_servers import PgBouncer, Postgres
from pipeline.rig import longline, rows, tree
from servers.rig import sql

from longline import Crawler, LonglineError
from longline.state.db.engine import open_engine

pytestmark = pytest.mark.outside

CHANGED = "SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'"


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


@pytest.fixture
def database(postgres):
    name = f"corpus_{uuid.uuid4().hex}"
    sql(postgres.url(), f"CREATE DATABASE {name}")
    return name


def pooler_check(by_url, url):
    urls = {"database_url": url, "redis_url": by_url["LONGLINE_REDIS_URL"]}
    with Crawler(by_url["LONGLINE_DATA"], chromium="/no/such/chromium", **urls) as crawler:
        return next(check for check in crawler.doctor().checks if check.name == "pooler")


@contextlib.contextmanager
def in_transactions(url, count):
    """Cursors that each hold one of the pool's server processes."""
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(contextlib.closing(psycopg2.connect(url))) for _ in range(count)]
        cursors = [stack.enter_context(client).cursor() for client in clients]
        for cursor in cursors:
            cursor.execute("SELECT 1")
        yield cursors


@pytest.mark.parametrize(("processes", "rotates"), [(1, 0), (3, 0), (2, 1), (4, 1)])
def test_an_idle_pool_in_transaction_mode_is_refused_and_left_as_it_was(
    postgres, database, by_url, tmp_path, processes, rotates
):
    settings = {"pool_mode": "transaction", "default_pool_size": processes, "server_round_robin": rotates}
    with PgBouncer(tmp_path / "pooler", postgres, **settings) as pooler:
        url = pooler.url(database)
        with in_transactions(url, processes):
            pass
        done = longline("migrate", **by_url | {"LONGLINE_DATABASE_URL": url})
        assert (done.returncode, done.stderr.count("\n"), "pool_mode = session" in done.stderr) == (1, 1, True)
        assert pooler_check(by_url, url).status == "error"
        with in_transactions(url, processes) as neighbours:
            for cursor in neighbours:
                cursor.execute(CHANGED)
                assert cursor.fetchall() == []
    assert sql(postgres.url(database), "SELECT to_regnamespace('longline')") == [(None,)]


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_a_busy_pool_is_refused_every_time(postgres, database, tmp_path, mode):
    stopped = threading.Event()
    with PgBouncer(tmp_path / "pooler", postgres, pool_mode=mode, default_pool_size=4) as pooler:

        def neighbour():
            while not stopped.is_set():
                sql(pooler.url(database), *["SELECT pg_sleep(0.001)"] * 20)

        neighbours = [threading.Thread(target=neighbour) for _ in range(3)]
        for thread in neighbours:
            thread.start()
        try:
            for _ in range(50):
                with pytest.raises(LonglineError, match="pool_mode = session"):
                    open_engine(pooler.url(database)).connect()
        finally:
            stopped.set()
            for thread in neighbours:
                thread.join()


def test_a_crawl_runs_through_a_pool_in_session_mode(postgres, database, by_url, site, tmp_path):
    targets = tree(site, 40)
    with PgBouncer(tmp_path / "pooler", postgres, pool_mode="session") as pooler:
        pooled = by_url | {"LONGLINE_DATABASE_URL": pooler.url(database)}
        done = longline("crawl", site.url(), "--delay", 0, **pooled)
        assert done.returncode == 0, done.stderr
        assert len(rows("export", **pooled)) == len(targets)
        assert sql(pooler.url(database), CHANGED) == []
        assert pooler_check(by_url, pooler.url(database)).detail == "in session mode"
