"""Purges, deleting batches, retention and `verify`, on what a batch that archives has kept."""

import uuid

import pytest
from msgspec.structs import replace
from pipeline.archive import assert_whole, die_at, files_of, query, records_of, servers_of
from pipeline.rig import fetched, longline, verdict, wait_until
from pipeline.showcase import page_with, picture, sheet

from longline import Crawler
from longline.runtime.removal.retention import apply_retention

KEPT, UNKNOWN, PURGED = ("stored", "requisite"), ("unknown", None), ("skipped", "purged")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    with Crawler(tmp_path_factory.mktemp("removal"), delay=0, allow_networks=["127.1.0.0/16"]) as crawler:
        crawler._open(create=True)
        yield crawler


@pytest.fixture
def archive(corpus, crawl):
    return lambda *seeds, **options: crawl(*seeds, using=corpus, **{"archive": True} | options)


@pytest.fixture
def two_pages(site):
    """Each has a picture of its own. They share two sheets that import one another, and bring a third picture."""
    for name in "ab":
        site.route(f"/{name}", page_with(f"<link rel=stylesheet href=1.css><img src={name}.png>"))
        site.route(f"/{name}.png", picture())
    site.route("/1.css", sheet("@import '2.css';"))
    site.route("/2.css", sheet("@import '1.css'; p { background: url(shared.png) }"))
    site.route("/shared.png", picture())
    return site.url("/a"), site.url("/b")


def stored(corpus, site):
    urls = {record.get("WARC-Target-URI", "") for record in records_of(corpus)}
    return sorted(url.removeprefix(site.url()) for url in urls if url.startswith(site.url()))


def assert_verified(corpus):
    if files_of(corpus):
        assert_whole(corpus)
    done = longline("verify", "--data", servers_of(corpus).where)
    assert done.returncode == 0, done.stdout


def recrawl(batch):
    batch.recrawl()
    assert batch.wait(120)


def test_a_purged_page_takes_with_it_what_no_other_needs(corpus, archive, site, two_pages):
    recrawl(archive(*two_pages))
    expected = corpus.purge(two_pages[0], dry_run=True)
    done = corpus.purge(two_pages[0])
    assert (expected.requisites, expected.versions) == (done.requisites, done.versions) == (1, 2)
    assert stored(corpus, site) == ["1.css", "2.css", "b", "b.png", "robots.txt", "shared.png"]
    assert corpus.purge(two_pages[1], dry_run=True).requisites == corpus.purge(two_pages[1]).requisites == 5
    assert (stored(corpus, site), verdict(corpus, site.url("/1.css"))) == ([], UNKNOWN)
    assert_verified(corpus)


@pytest.mark.parametrize("how", ["url", "match", "host"])
def test_a_purged_requisite_stays_out_and_its_twin_keeps_the_body(corpus, archive, site, new_site, how):
    cdn, image = new_site(), picture()
    cdn.route("/a.png", image)
    site.route("/", page_with(f"<img src={cdn.url('/a.png')}>"))
    batch = archive(site.url())
    site.route("/twin.png", image)
    site.route("/", page_with(f"<img src={cdn.url('/a.png')}><img src=twin.png>"))
    recrawl(batch)
    chosen = {"url": (cdn.url("/a.png"), None), "match": (cdn.host, r"a\.png"), "host": (cdn.host, None)}[how]
    assert corpus.purge(chosen[0], match=chosen[1]).requisites >= 1
    cdn.log.clear()
    recrawl(batch)
    assert (fetched(cdn), verdict(corpus, cdn.url("/a.png")), "a.png" in stored(corpus, cdn)) == ([], PURGED, False)
    assert image.body in [record["payload"] for record in records_of(corpus, site.url("/twin.png"))]
    assert_verified(corpus)


def test_a_purge_that_was_killed_is_finished_by_retention(corpus, archive, site, two_pages):
    archive(two_pages[0])
    die_at("warc_files.hurry_rewrites_of", corpus, "purge", two_pages[0])
    servers = servers_of(corpus)
    apply_retention(servers.engine, servers.settings())
    assert stored(corpus, site) == []


def test_a_deleted_batch_leaves_only_what_another_archives(corpus, archive, site, two_pages):
    both, second = archive(*two_pages), archive(two_pages[1])
    plain = archive(*two_pages, archive=False, name=uuid.uuid4().hex)
    assert both.delete(dry_run=True).requisites == both.delete().requisites == 1
    assert stored(corpus, site) == ["1.css", "2.css", "a", "b", "b.png", "robots.txt", "shared.png"]
    second.delete()
    assert stored(corpus, site) == ["a", "b"]
    archive(two_pages[0], name=uuid.uuid4().hex)
    assert verdict(corpus, site.url("/shared.png")) == KEPT
    plain.delete()
    assert_verified(corpus)


def test_a_batch_that_is_deleted_midway_leaves_no_work(corpus, site, new_site, two_pages):
    slow = new_site()
    site.route("/", page_with(f"<img src={slow.url('/a.png')}>"))
    assert longline("pause", slow.host, "--data", servers_of(corpus).where).returncode == 0
    batch = corpus.enqueue(site.url(), archive=True)
    wait_until(lambda: not batch.wait(0.2) and verdict(corpus, slow.url("/a.png")) == ("queued", "paused"))
    batch.delete()
    assert verdict(corpus, slow.url("/a.png")) == UNKNOWN
    assert query(corpus, "SELECT count(*) FROM frontier WHERE kind = 'requisite'")[0][0] == 0


def test_retention_keeps_a_requisite_for_as_long_as_a_version_that_needs_it(corpus, archive, site, two_pages):
    batch, servers = archive(two_pages[0]), servers_of(corpus)
    site.route("/a", page_with("<img src=b.png>"))
    recrawl(batch)
    assert apply_retention(servers.engine, servers.settings()).requisites == 0
    assert "no page needs it any more, but older versions do" in corpus.why(site.url("/a.png")).notes
    brief = replace(servers.settings(), retention=1e-6)
    expected = apply_retention(servers.engine, brief, dry_run=True)
    assert expected.requisites == apply_retention(servers.engine, brief).requisites == 4
    assert stored(corpus, site) == ["a", "b.png", "robots.txt"]
    assert_verified(corpus)


def test_verify_finds_a_damaged_requisite_and_has_it_fetched_again(corpus, archive, site, two_pages):
    batch, data = archive(two_pages[0]), servers_of(corpus).where
    [(name, start)] = query(
        corpus,
        f"""SELECT name, start FROM versions v JOIN records r ON r.id = v.record JOIN warc_files f ON f.id = file_id
            WHERE url = '{site.url("/shared.png")}'""",
    )
    with next(path for path in files_of(corpus) if path.name == name).open("r+b") as file:
        file.seek(start + 100)
        file.write(b"rot")
    found = longline("verify", "--data", data)
    assert (found.returncode, site.url("/shared.png") in found.stdout) == (1, True)
    longline("verify", "--requeue", "--data", data)
    assert batch.wait(120)
    assert [entry.status for entry in site.log if entry.target == "/shared.png"] == [200, 200]
    assert verdict(corpus, site.url("/shared.png")) == KEPT
    assert_verified(corpus)
