"""The large tables can be partitioned by range, as the capacity plan says."""

from msgspec.structs import replace
from pipeline.archive import assert_whole, on_disk, query, refetch, story, with_advert
from pipeline.rig import longline, page, tree, verdict

from longline.core.urls.keys import url_id
from longline.runtime.removal.retention import apply_retention
from longline.testweb import Reply

BY_HOST = {"urls": "id"} | dict.fromkeys(("members", "pages", "versions", "checks", "confirmations"), "url_id")
BY_HASH = [("bands", "band", "0"), ("bodies", "content_hash", r"\x80"), ("records", "id", "8".ljust(32, "0"))]


def partition(crawler, table, key, bound):
    """Swaps an empty table for one of two parts, with the same indexes, triggers and references to it."""
    fittings = query(
        crawler,
        f"""SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = '{table}'::regclass AND NOT tgisinternal
            UNION ALL SELECT 'ALTER TABLE ' || conrelid::regclass || ' ADD ' || pg_get_constraintdef(oid)
            FROM pg_constraint WHERE confrelid = '{table}'::regclass""",
    )
    query(
        crawler,
        f"ALTER TABLE {table} RENAME TO plain",
        f"CREATE TABLE {table} (LIKE plain INCLUDING ALL) PARTITION BY RANGE ({key})",
        f"CREATE TABLE {table}_low PARTITION OF {table} FOR VALUES FROM (MINVALUE) TO ('{bound}')",
        f"CREATE TABLE {table}_high PARTITION OF {table} FOR VALUES FROM ('{bound}') TO (MAXVALUE)",
        "DROP TABLE plain CASCADE",
        *(statement for (statement,) in fittings),
    )


def test_a_partitioned_corpus_is_crawled_recrawled_expired_and_purged(own_crawler, new_site):
    crawler = own_crawler()
    servers = crawler._open(create=True)
    low, high = sorted((new_site(), new_site()), key=lambda site: url_id(site.url()))
    for table, key in BY_HOST.items():
        partition(crawler, table, key, url_id(high.url())[:16].ljust(32, "0"))
    for table, key, bound in BY_HASH:
        partition(crawler, table, key, bound)

    old, new, copied = story(), page(), page()
    for site in (low, high):
        tree(site, 6)
        site.route("/p1", copied)
    low.route("/p2", with_advert(old))
    batch = crawler.enqueue([low.url(), high.url()])
    assert batch.wait(120)
    assert (batch.progress().stored, batch.progress().duplicate) == (11, 1)
    assert query(crawler, "SELECT count(*) FROM versions GROUP BY tableoid") == [(6,), (6,)]
    bodies = {url: crawler.document(url).body for url in map(high.url, ("/", "/p1", "/p2", "/p3", "/p4", "/p5"))}

    refetch(crawler, batch, low, {"/p2": new, "/p3": Reply(status=304)})
    expired = apply_retention(servers.engine, replace(servers.settings(), retention=1e-6))
    assert (expired.versions, expired.confirmations, on_disk(crawler, old)) == (1, 1, False)
    assert crawler.document(low.url("/p2")).body == new.body

    assert crawler.purge(low.host).versions == 6
    assert verdict(crawler, low.url()) == ("skipped", "purged")
    assert {document.url: document.body for document in crawler.documents()} == bodies
    assert_whole(crawler)
    assert longline("verify", "--data", servers.where).returncode == 0
