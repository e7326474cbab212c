"""Retention and purges, on a corpus of their own whose workers stay up throughout."""

import gzip
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace
from pipeline.archive import (
    assert_whole,
    die_at,
    files_of,
    on_disk,
    query,
    records_of,
    refetch,
    servers_of,
    story,
    with_advert,
)
from pipeline.rig import fetched, longline, page, rows, tree, verdict, wait_until

from longline import Crawler, LonglineError, UsageError
from longline.runtime.removal.retention import apply_retention
from longline.runtime.removal.version_removal import remove_versions
from longline.testweb import Reply, html

PURGED = ("skipped", "purged")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    with Crawler(tmp_path_factory.mktemp("erasure"), delay=0, detect_mirrors=False) as crawler:
        yield crawler


@pytest.fixture
def store(corpus, site):
    def run(replies):
        for target, reply in replies.items():
            site.route(target, reply)
        batch = corpus.enqueue(map(site.url, replies))
        assert batch.wait(120)
        return batch

    return run


def expire(corpus, retention=1e-6, **options):
    servers = servers_of(corpus)
    return apply_retention(servers.engine, replace(servers.settings(), retention=retention), **options)


def waiting_for_a_lock(corpus):
    return query(corpus, "SELECT count(*) FROM pg_locks WHERE NOT granted")[0][0]


def test_retention_frees_old_versions_and_keeps_what_others_rely_on(corpus, store, site):
    old, new, shared = story(), with_advert(story()), page()
    batch = store({"/changes": with_advert(old), "/first": shared, "/copy": shared, "/steady": (steady := page())})
    refetch(corpus, batch, site, {"/changes": Reply(status=304)})
    refetch(corpus, batch, site, {"/changes": new, "/first": page(), "/steady": steady})
    held, removed = corpus.document(site.url("/changes")), corpus.history(site.url("/changes"))[0].document
    before = files_of(corpus)
    assert (expire(corpus, 3600).versions, files_of(corpus)) == (0, before)

    [forecast] = rows("expire", "--dry-run", "--json", "--data", servers_of(corpus).where, LONGLINE_RETENTION="0.001")
    assert (forecast["versions"], forecast["confirmations"], files_of(corpus)) == (3, 1, before)
    size = sum(path.stat().st_size for path in before)
    assert vars(expire(corpus)) == forecast
    assert sum(path.stat().st_size for path in files_of(corpus)) < size - 0.9 * forecast["bytes_freed"] < size
    assert not on_disk(corpus, old)
    assert (len(corpus.history(site.url("/changes"))), held.body) == (1, new.body)
    assert [corpus.document(site.url(target)).body for target in ("/copy", "/steady")] == [shared.body, steady.body]
    with pytest.raises(LonglineError, match="purged or has expired"):
        _ = removed.text
    assert_whole(corpus)

    corpus.purge(site.url("/first"))  # only the response that /copy relies on is left of its first version
    assert not on_disk(corpus, site.url("/first"))
    assert corpus.document(site.url("/copy")).body == shared.body


def test_a_cursor_expires_only_when_it_would_miss_a_delete(corpus, store, site):
    batch = store({"/stays": page(), "/too": page(), "/goes": page()})
    early = list(corpus.changes())[-1].cursor
    refetch(corpus, batch, site, {"/goes": Reply(status=410)})
    (delete,) = corpus.changes(early)
    assert expire(corpus).deletes >= 1
    with pytest.raises(LonglineError, match="has expired"):
        corpus.changes(early)
    assert list(corpus.changes(delete.cursor)) == []
    first, *rest = corpus.changes(0)
    assert {change.url for change in (first, *rest)} == {document.url for document in corpus.documents()}
    assert list(corpus.changes(first.cursor)) == rest


@pytest.mark.parametrize("step", ["folder_writer.WarcWriter.append", "compaction.in_turn"])
def test_retention_that_dies_loses_nothing_and_the_next_run_finishes(corpus, store, site, step):
    old, new = story(), page()
    refetch(corpus, store({"/": with_advert(old)}), site, {"/": new})
    die_at(step, corpus, "expire", LONGLINE_RETENTION="0.001")
    assert corpus.document(site.url()).body == new.body
    assert expire(corpus).troubles == []
    corpus.purge(site.url())
    assert not on_disk(corpus, site.url())
    assert_whole(corpus)


def test_a_store_and_the_removal_of_its_body_never_pass_one_another(corpus, store, site):
    first = page()
    batch = store({"/": first})
    refetch(corpus, batch, site, {"/": page()})
    with ThreadPoolExecutor() as pool, servers_of(corpus).engine.connect() as blocker:
        blocker.exec_driver_sql("LOCK change_log IN SHARE MODE")  # the store stops after its claim
        storing = pool.submit(refetch, corpus, batch, site, {"/": first})
        wait_until(lambda: waiting_for_a_lock(corpus))
        removing = pool.submit(remove_versions, servers_of(corpus).engine, datetime.max.replace(tzinfo=UTC))
        wait_until(lambda: removing.done() or waiting_for_a_lock(corpus) > 1)
        blocker.rollback()
        storing.result(), removing.result()
    assert corpus.document(site.url()).body == first.body


def test_two_runs_of_retention_beside_a_crawl_and_a_reader(corpus, store, site):
    pairs = {f"/{number}": (page(), page()) for number in range(20)}
    batch = store({target: pair[0] for target, pair in pairs.items()})

    def flip():
        for turn in range(1, 6):
            refetch(corpus, batch, site, {target: pair[turn % 2] for target, pair in pairs.items()})

    def meanwhile(work):
        while not crawling.done():
            work()

    def clean():
        assert expire(corpus).troubles == []

    def read():
        assert all(change.document.text for change in corpus.changes() if change.document)

    with ThreadPoolExecutor(4) as pool:
        crawling = pool.submit(flip)
        for job in [pool.submit(meanwhile, work) for work in (clean, clean, read)] + [crawling]:
            job.result()
    expire(corpus)
    assert sorted(document.body for document in batch.documents()) == sorted(pair[1].body for pair in pairs.values())
    assert_whole(corpus)


def test_a_purged_original_leaves_its_copies_whole_and_is_named_nowhere(corpus, store, site):
    secret, same = story(), page(words=300)
    zipped = Reply(gzip.compress(same.body), headers=[*same.headers, ("Content-Encoding", "gzip")])
    batch = store({"/original": with_advert(secret)})
    refetch(corpus, batch, site, {"/original": zipped})
    refetch(corpus, batch, site, {"/original": Reply(status=304)})
    copies = store({"/heir": same, "/copy": same})
    refetch(corpus, copies, site, {"/heir": Reply(status=304)})
    held, cursor = corpus.document(site.url("/copy")), list(corpus.changes())[-1].cursor

    [report] = rows("purge", site.url("/original"), "--json", "--data", servers_of(corpus).where)
    assert (report["urls"], report["versions"]) == (1, 2)
    assert not on_disk(corpus, secret)
    assert not on_disk(corpus, site.url("/original"))
    assert (verdict(corpus, site.url("/original")), corpus.history(site.url("/original"))) == (PURGED, [])
    assert corpus.why(site.url("/copy")).duplicate_of == site.url("/heir")
    assert (copies.progress().stored, batch.progress().reasons) == (1, {"skipped": {"purged": 1}})
    assert held.body == corpus.document(site.url("/heir")).body == same.body
    assert [r["payload"] for r in records_of(corpus, site.url("/heir")) if r["WARC-Type"] == "response"] == [same.body]
    assert {(c.op, c.url) for c in corpus.changes(cursor)} == {
        ("delete", site.url("/original")),
        ("upsert", site.url("/heir")),
    }
    assert next(store({"/later": (later := page())}).documents()).body == later.body
    assert_whole(corpus)


def test_a_purged_page_comes_back_only_as_a_seed_that_is_fetched_again(corpus, store, site):
    secret, url = story(), site.url("/secret")
    batch = store({"/secret": html("Secret", secret)})
    corpus.purge(url.removeprefix("http://"))
    corpus.recrawl(url)
    assert batch.wait(120)
    site.route("/links", page("/secret"))
    assert corpus.enqueue(site.url("/links"), max_age=0).wait(120)
    assert (verdict(corpus, url), on_disk(corpus, secret)) == (PURGED, False)
    assert corpus.enqueue(url, max_age=0).wait(120)
    assert corpus.document(url).text.startswith(secret[:32])


def test_a_host_is_purged_with_its_visits_in_flight_and_its_later_urls(corpus, site, new_site):
    tree(site, 200)
    site.latency = 0.02
    other = new_site()
    other.route("/", page(site.url("/unseen")))
    site.route("/unseen", page())
    batch = corpus.enqueue(site.url())
    with ThreadPoolExecutor() as pool:
        crawling = pool.submit(batch.wait, 120)
        wait_until(lambda: len(fetched(site)) > 8)
        assert corpus.purge(site.host).versions > 0
        assert crawling.result()
    assert len(fetched(site)) < 100
    assert corpus.enqueue(other.url(), scope="any").wait(120)
    assert (list(batch.documents()), batch.progress().done) == ([], True)
    assert verdict(corpus, site.url("/unseen")) == verdict(corpus, site.url()) == PURGED
    assert not [record for record in records_of(corpus) if site.url() in record.get("WARC-Target-URI", "")]


def test_a_purge_that_dies_is_finished_by_retention(corpus, store, site):
    same = page()
    store({"/original": same, "/copy": same})
    die_at("folder_writer.WarcWriter.append", corpus, "purge", site.url("/original"))
    assert (verdict(corpus, site.url("/original")), corpus.document(site.url("/copy")).body) == (PURGED, same.body)
    assert expire(corpus, 3600).troubles == []
    assert not on_disk(corpus, site.url("/original"))
    assert_whole(corpus)


def test_a_purge_says_what_it_cannot_do(corpus, store, site, tmp_path):
    with pytest.raises(LonglineError, match="does not know"):
        corpus.purge("unknown.test")
    for bad in ("", "mailto:someone", f"{site.host}:{site.port}"):
        with pytest.raises(UsageError):
            corpus.purge(bad)
    secret = story()
    store({"/": with_advert(secret)})
    [path] = [path for path in files_of(corpus) if secret[:32].encode() in gzip.decompress(path.read_bytes())]
    path.rename(tmp_path / "away")
    failed = longline("purge", site.url(), "--data", servers_of(corpus).where)
    assert (failed.returncode, "bytes remain" in failed.stderr, path.name in failed.stderr) == (1, True, True)
    (tmp_path / "away").rename(path)
    assert (corpus.purge(site.url()).files, on_disk(corpus, secret)) == (1, False)


def test_a_large_file_waits_for_a_month_or_a_purge(corpus, store, site):
    texts = {target: story() for target in ("/aged", "/purged")}
    ballast = html("Large", story(), head=f"<!-- {os.urandom(1_200_000).hex()} -->")
    batch = store({target: with_advert(text) for target, text in texts.items()} | {"/ballast": ballast})
    for target, text in texts.items():
        refetch(corpus, batch, site, {target: page()})
        assert (expire(corpus).bytes_waiting > 0, on_disk(corpus, text)) == (True, True)
        if target == "/aged":
            query(corpus, "UPDATE dead_records SET since = since - interval '31 days'")
            expire(corpus)
        else:
            corpus.purge(site.url(target))
        assert not on_disk(corpus, text)
