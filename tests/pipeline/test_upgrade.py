from importlib.resources import files

from alembic import command, config
from pipeline.rig import longline, rows

from longline.core.urls.keys import host_id, url_id
from longline.state.db.engine import open_engine
from longline.state.db.schema import REVISION

URL = "http://old.test/"
# A crawl that was stopped with one URL fetched but not stored.
OLD_ROWS = f"""
    INSERT INTO batches (name, scope, include, exclude, priority) VALUES ('old', 'host', '{{}}', '{{}}', 0);
    INSERT INTO hosts (id, name, domain_id, crawl_delay) VALUES ({host_id("old.test")}, 'old.test', 1, 7);
    INSERT INTO urls VALUES ('{url_id(URL)}', '{URL}');
    INSERT INTO members (url_id, batch_id, depth, state) SELECT id, 1, 0, 'queued' FROM urls;
    INSERT INTO frontier (url_id, host_id, rank, batch_id, depth, kind, merit)
        SELECT url_id, host_of(url_id), 0, 1, 0, 'page', merit FROM members;
    INSERT INTO lanes (host_id, batch_id, kind) SELECT id, 1, 'page' FROM hosts;
    INSERT INTO visits (token, host_id, batch_id, kind, size, stage, expires_at)
        SELECT gen_random_uuid(), id, 1, 'page', 1, 'fetched', now() FROM hosts;
    INSERT INTO claims SELECT id, token FROM urls, visits
"""
# Facts that release 1 kept only in words.
WORDED_ROWS = f"""
    INSERT INTO batches (name, scope, include, exclude, priority) VALUES ('old', 'host', '{{}}', '{{}}', 0);
    INSERT INTO hosts (id, name, domain_id, trouble, trouble_detail)
        VALUES (1, 'old.test', 1, 'overloaded', 'HTTP 429');
    INSERT INTO members (url_id, batch_id, depth, state, reason, detail, notes) VALUES
        (gen_random_uuid(), 1, 1, 'skipped', 'trap', '/cal/N/N has given 25 pages with nothing new', NULL),
        (gen_random_uuid(), 1, 2, 'skipped', 'trap', 'the path repeats /a', NULL),
        (gen_random_uuid(), 1, 3, 'skipped', 'mirror', 'this host is a mirror: see {URL}', NULL),
        (gen_random_uuid(), 1, 4, 'queued', NULL, NULL,
         ARRAY['plug-in f.py:keep failed: it raised OSError: x failed: y'])
"""


def old_corpus(by_url, revision, old_rows):
    engine = open_engine(by_url["LONGLINE_DATABASE_URL"])
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE SCHEMA longline")
        options = config.Config(attributes={"connection": connection})
        options.set_main_option("script_location", str(files("longline.migrations")))
        command.upgrade(options, revision)
        connection.exec_driver_sql(old_rows)
    return engine


def test_migrate_gives_worded_facts_their_columns(by_url):
    engine = old_corpus(by_url, "0012", WORDED_ROWS)
    longline("migrate", **by_url)
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT trouble_status FROM hosts").scalar_one() == 429
        assert connection.exec_driver_sql("SELECT subject, plugin_faults FROM members ORDER BY depth").all() == [
            ("/cal/N/N", None),
            (None, None),
            (URL, None),
            (None, {"f.py:keep": "plug-in f.py:keep failed: it raised OSError: x failed: y"}),
        ]
    engine.dispose()


def test_migrate_carries_a_stopped_crawl_over(by_url):
    engine = old_corpus(by_url, "0003", OLD_ROWS)
    assert f"has schema {REVISION}" in longline("migrate", **by_url).stdout
    [host] = rows("hosts", "--json", **by_url)
    assert (host["host"], host["queued"], host["gap"]) == ("old.test", 1, 7)
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT parcel = token FROM visits").scalar_one()
    engine.dispose()


def test_no_column_of_a_big_table_is_sampled_at_the_default_size(crawler):
    unset = """
        SELECT attrelid::regclass::text, attname FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped
          AND attrelid = ANY('{bands,frontier,members,pages,records,urls,versions}'::regclass[])
          AND coalesce(attstattarget, -1) < 0
    """
    with crawler._open(create=True).engine.connect() as connection:
        assert connection.exec_driver_sql(unset).all() == []
