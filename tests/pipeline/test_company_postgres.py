"""PostgreSQL as companies configure it."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from outside.programs import PGVECTOR, programs_of
from pipeline.company_servers import Postgres, at_first_request
from pipeline.rig import longline, rows, running, tree, wait_until
from servers.rig import sql
from sqlalchemy import text

from longline import Crawler
from longline.state.db.engine import open_engine, stream
from longline.state.db.locks import INDEX_LOCK, session_lock

WITHOUT_IDENTITY = """
    SELECT relname FROM pg_class c
    WHERE relnamespace = 'longline'::regnamespace AND relkind IN ('r', 'p') AND relreplident <> 'f'
      AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indimmediate AND (indisprimary OR indisreplident))
"""


def test_every_table_has_a_replica_identity_so_that_all_can_be_published(by_url, site):
    url, targets = by_url["LONGLINE_DATABASE_URL"], tree(site, 6)
    sql(url, "CREATE PUBLICATION everything FOR ALL TABLES")
    done = longline("crawl", site.url(), "--delay", 0, **by_url)
    assert done.returncode == 0, done.stderr
    assert sql(url, WITHOUT_IDENTITY) == [], "give it a primary key, or REPLICA IDENTITY FULL"
    assert len(rows("export", "--since", 0, **by_url)) == len(targets)


def configure_database(url, **settings):
    [(name,)] = sql(url, "SELECT current_database()")
    sql(url, *(f"ALTER DATABASE {name} SET {key} = '{value}'" for key, value in settings.items()))


def test_the_server_s_own_formats_do_not_reach_us(by_url, site):
    url, targets = by_url["LONGLINE_DATABASE_URL"], tree(site, 6)
    formats = {"bytea_output": "escape", "intervalstyle": "iso_8601", "datestyle": "German", "extra_float_digits": -10}
    configure_database(url, **formats)
    assert longline("crawl", site.url(), "--delay", 0, "--max-time", 120, **by_url).returncode == 0
    assert len(rows("export", **by_url)) == len(targets)
    engine = open_engine(url)
    with engine.connect() as connection:
        found = connection.execute(text("SELECT interval '90 s', CAST(1 AS float8) / 3")).one()
    engine.dispose()
    assert found == (timedelta(seconds=90), 1 / 3)


@pytest.mark.parametrize(("given", "used"), [("off", "on"), ("local", "local"), ("remote_apply", "remote_apply")])
def test_commits_last_even_if_the_server_would_not_wait_for_them(by_url, given, used):
    configure_database(by_url["LONGLINE_DATABASE_URL"], synchronous_commit=given)
    engine = open_engine(by_url["LONGLINE_DATABASE_URL"])
    with engine.connect() as connection:
        assert connection.scalar(text("SHOW synchronous_commit")) == used
    engine.dispose()


def test_the_server_s_timeouts_end_no_statement_wait_or_session(by_url):
    url = by_url["LONGLINE_DATABASE_URL"]
    configure_database(url, statement_timeout="2s", lock_timeout="50ms", idle_session_timeout="2s")
    engine = open_engine(url)
    with engine.connect() as idle, engine.connect() as busy, ThreadPoolExecutor() as threads:
        with session_lock(engine, INDEX_LOCK, wait=True):
            waiting = threads.submit(busy.execute, text(f"SELECT pg_advisory_xact_lock({INDEX_LOCK})"))
            time.sleep(2.5)
        assert (waiting.result().rowcount, idle.scalar(text("SELECT 1"))) == (1, 1)
    engine.dispose()


@pytest.mark.outside
def test_a_slow_reader_outlasts_the_transaction_timeout_of_newer_servers(tmp_path):
    with Postgres(tmp_path / "postgres", program=programs_of(PGVECTOR) / "postgres") as postgres:
        configure_database(postgres.url(), transaction_timeout="2s")
        engine = open_engine(postgres.url())
        numbers = stream(engine, text("SELECT generate_series(1, 3000)"), {})
        next(numbers)
        time.sleep(2.5)
        assert len(list(numbers)) == 2999
        engine.dispose()


def test_a_crawler_whose_idle_connections_were_closed_goes_on(by_url, site):
    url = by_url["LONGLINE_DATABASE_URL"]
    ours = "FROM pg_stat_activity WHERE application_name = 'longline' AND datname = current_database()"
    with Crawler(by_url["LONGLINE_DATA"], database_url=url, redis_url=by_url["LONGLINE_REDIS_URL"]) as crawler:
        crawler.enqueue([site.url()], name="one")
        assert set(sql(url, f"SELECT pg_terminate_backend(pid, 60000) {ours}")) == {(True,)}
        time.sleep(1.1)  # from then on, a connection counts as idle
        assert [batch.name for batch in crawler.batches()] == ["one"]


def test_a_crawl_waits_for_a_server_that_is_read_only_for_a_while(by_url, site, tmp_path):
    targets = tree(site, 20)

    def read_only(value):
        sql(postgres.url("template1"), f"ALTER SYSTEM SET default_transaction_read_only = {value}")
        sql(postgres.url("template1"), "SELECT pg_reload_conf()")

    with Postgres(tmp_path / "postgres") as postgres:
        own = by_url | {"LONGLINE_DATABASE_URL": postgres.url(), "LONGLINE_PARSE_PROCESSES": "1"}
        at_first_request(site, "/p5", lambda: read_only("on"))
        quick = ("--set", "lease_seconds=3", "--set", "fetch_deadline=5")
        with running("crawl", site.url(), "--delay", 0.05, *quick, **own) as crawl:
            wait_until(lambda: "/p5" in site.targets())
            wait_until(lambda: (postgres.folder / "log").read_text().count("in a read-only transaction") > 15)
            read_only("off")
            errors = crawl.communicate()[1]
        assert crawl.returncode == 0, errors
        assert len(rows("export", **own)) == len(targets)


def test_options_of_the_url_that_have_no_effect_are_named(by_url):
    url = by_url["LONGLINE_DATABASE_URL"] + "&options=-csearch_path%3Dmine%20-c%20work_mem%3D8MB"
    done = longline("migrate", **by_url | {"LONGLINE_DATABASE_URL": url})
    assert (done.returncode, "Ignoring search_path in database_url's options" in done.stderr) == (0, True)
