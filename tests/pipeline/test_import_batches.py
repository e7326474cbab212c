"""An imported batch beside crawls, purges and other imports."""

import uuid
from concurrent.futures import ThreadPoolExecutor

from archives.made import HTML, page_of, response, written
from pipeline.archive import die_at, on_disk, records_of, servers_of, story
from pipeline.imported import DATES, assert_verified, noon
from pipeline.rig import fetched, page, paths, tree, verdict

from longline.runtime.removal.retention import apply_retention
from longline.testweb import Reply

DATE = DATES[2]
CSS = ("Content-Type", "text/css")


def test_nothing_is_fetched_until_the_batch_gets_a_seed(crawler, crawl, take, site):
    tagged, body = [HTML, ("ETag", '"one"')], page_of(links=["/new", "/old"])
    site.route("/", lambda ask: Reply(status=304) if ask.headers.get("If-None-Match") else Reply(body, 200, tagged))
    site.route("/new", page("/deeper"))
    site.route("/deeper", page())
    site.route("/old", page())
    name = take(response(site.url(), DATE, body, headers=tagged), response(site.url("/old"), DATE)).batch
    assert verdict(crawler, site.url("/new")) == ("skipped", "imported")
    assert (crawler.why(site.url("/new")).linked_from, crawler.why(site.url()).next_visit) == (site.url(), None)
    assert crawl(name=name).progress().done and site.log == []

    batch = crawl(site.url(), name=name)
    assert fetched(site) == ["/new", "/deeper"]
    assert batch.recrawl() == 4 and batch.wait(120)
    assert crawler.history(site.url())[0].confirmed_at > noon(DATE)
    assert [one.fetched_at == noon(DATE) for one in crawler.history(site.url("/old"))] == [True, False]


def test_a_later_crawl_takes_pages_to_be_as_old_as_their_captures(crawler, crawl, take, site):
    site.route("/", page("/new"))
    site.route("/new", page())
    imported = crawler.batch(take(response(site.url(), DATE)).batch)
    crawl(site.url(), max_age="100y", recrawl="never", name=site.url())
    assert fetched(site) == []
    crawl(site.url(), max_age="30d", name=site.url())
    assert imported.wait(120)
    assert fetched(site) == ["/", "/new"]
    assert imported.recrawl() == 1 and imported.wait(120)
    assert (fetched(site), paths(imported, site)) == (["/", "/new", "/"], ["/"])


def test_an_import_into_a_crawls_batch_sets_nothing_going_and_hides_no_link(crawler, crawl, take, site):
    site.route("/", page())
    site.route("/linked", page())
    batch = crawl(site.url(), name=site.url())
    batch.cancel()
    take(response(site.url("/old"), DATE, page_of(links=["/linked"])), name=batch.name)
    assert batch.describe()["state"] == "cancelled"
    batch.resume()
    assert batch.wait(120) and fetched(site) == ["/"]
    site.route("/", page("/linked"))
    assert crawler.recrawl(site.url()) and batch.wait(120)
    assert paths(batch, site) == ["/", "/linked", "/old"]


def test_pages_that_the_corpus_had_join_a_batch_that_has_anything_new(crawler, take, origin):
    known = [response(origin + "/known", date) for date in DATES[:2]]
    first = take(*known)
    assert take(*known).batch is None
    second = take(*known, response(origin + "/newer", DATE))
    assert sorted(one.url for one in crawler.batch(second.batch).documents()) == [origin + "/known", origin + "/newer"]
    assert crawler.batch(first.batch).delete().kept_for == {second.batch: 1}


def test_what_was_purged_stays_out_and_what_was_deleted_may_come_back(crawler, take, origin):
    texts = {path: story() for path in ("/secret", "/other", "/a.css")}
    records = [response(origin + path, DATE, page_of(texts[path])) for path in ("/secret", "/other")]
    records.append(response(origin + "/a.css", DATE, texts["/a.css"].encode(), headers=[CSS]))
    take(*records, name=origin)
    crawler.purge(origin + "/secret")
    assert take(*records, name=origin).left_out == {"purged": 1}
    assert [on_disk(crawler, text) for text in texts.values()] == [False, True, True]
    crawler.batch(origin).delete()
    assert not any(on_disk(crawler, text) for text in texts.values())
    assert (report := take(*records)).present == report.files == 1
    crawler.purge(origin.removeprefix("http://"))
    assert take(*records, response(origin + "/new", DATE)).left_out == {"purged": 4}
    assert not any(on_disk(crawler, text) for text in texts.values())
    assert_verified(crawler)


def test_versions_that_are_past_retention_are_announced_and_expire(crawler, take, origin):
    report = take(*(response(origin, date) for date in ("2001-01-01", "2002-01-01", "2003-01-01")))
    assert report.past_retention == 2
    apply_retention(servers_of(crawler).engine, servers_of(crawler).settings())
    assert [one.fetched_at.year for one in crawler.history(origin)] == [2003]
    assert_verified(crawler)


def test_an_import_that_is_killed_is_finished_by_the_same_command(crawler, origin, tmp_path):
    dates = DATES[:2]
    made = written(
        tmp_path / f"{uuid.uuid4()}.warc.gz", *(response(f"{origin}/{n}", day) for day in dates for n in range(3))
    )
    crawler._open(create=True)
    die_at("warc_files.add_records", crawler, "import", str(made))
    assert crawler.history(origin + "/0") == []
    assert crawler.import_archive(made).present == 6
    assert [(run.kind, run.ending, run.new) for run in crawler.batch(made.name).runs()] == [("import", "done", 3)]
    assert len(records_of(crawler, origin + "/0")) == 4
    assert_verified(crawler)


def test_imports_beside_each_other_and_a_crawl_of_the_same_pages(crawler, site, tmp_path):
    targets = tree(site, 40)
    made = written(tmp_path / "both.warc.gz", *(response(site.url(one), day) for day in DATES for one in targets))
    batch = crawler.enqueue(site.url(), max_age=0)
    with ThreadPoolExecutor() as pool:
        imports = [pool.submit(crawler.import_archive, made, name=f"{site.url()} {n}") for n in range(2)]
        assert batch.wait(120)
        reports = [one.result() for one in imports]
    assert sum(one.present + one.older for one in reports) == sum(one.known for one in reports) == 160
    assert sorted(fetched(site)) == sorted(targets)
    for target in targets:
        history = crawler.history(site.url(target))
        assert [one.fetched_at for one in history[:4]] == list(map(noon, DATES))
        assert [one.superseded_at for one in history] == [*(one.fetched_at for one in history[1:]), None]
    assert_verified(crawler)
