"""Pages that are alike and yet stay documents, and copies of pages that fail."""

import csv
import io
import uuid

import pytest
from pipeline.rig import fetched, longline, page, paths, rows, verdict

from longline import UsageError
from longline.core.parse_results import Signature
from longline.core.stored_values import ComparedPage
from longline.pipeline.policies.fold_rule import sameness
from longline.testweb import Reply, html
from longline.testweb.generated import article


@pytest.fixture
def edition():
    """Makes pages of one long text that differ in a remark. No two have the same bytes."""
    text = article(uuid.uuid4().hex, 480)

    def make(remark, *links, title="connect", canonical=None):
        head = f"<!-- {uuid.uuid4()} -->" + (f'<link rel="canonical" href="{canonical}">' if canonical else "")
        return html(title, f"{text}\n\nThe default timeout is {remark}.", links, head=head)

    return make


@pytest.fixture
def add(crawler):
    """Serves and crawls pages in one batch, one after the other."""
    name = uuid.uuid4().hex

    def run(site, replies):
        for target, reply in replies.items():
            site.route(target, reply)
            batch = crawler.enqueue(site.url(target), name=name)
            assert batch.wait(60)
        return batch

    return run


def recrawl(crawler, batch, site, replies):
    for target, reply in replies.items():
        site.route(target, reply)
    crawler.recrawl(map(site.url, replies))
    assert batch.wait(60)


def similar(batch, site):
    return {
        one.url.removeprefix(site.url("")): one.similar_to and one.similar_to.removeprefix(site.url(""))
        for one in batch.documents()
    }


def follow(crawler, site):
    """Gives a function that says what the feed has had of the site since it was last called."""
    cursor = 0

    def news():
        nonlocal cursor
        feed = crawler.changes(cursor)
        found = {one.url.removeprefix(site.url("")): one.op for one in feed if one.url.startswith(site.url())}
        cursor = feed.cursor
        return found

    news()
    return news


def test_a_later_version_is_a_document_that_distinct_leaves_out(add, crawler, site, edition, data):
    old, new = site.url("/1.0/connect"), site.url("/2.0/connect")
    batch = add(site, {"/1.0/connect": edition("30"), "/2.0/connect": edition("5, and it is deprecated")})
    assert similar(batch, site) == {"/1.0/connect": None, "/2.0/connect": "/1.0/connect"}
    assert paths(batch, site, distinct=True) == ["/1.0/connect"]
    found = crawler.why(new)
    assert (found.state, found.similar_to, found.duplicate_of) == ("stored", old, None)
    assert 0.9 < found.similarity < 1
    assert all(old in longline(command, new, "--data", data).stdout for command in ("why", "show"))
    export = "export", "--host", site.host, "--data", data
    table = list(csv.DictReader(io.StringIO(longline(*export, "--all", "--format", "csv").stdout)))
    assert [row["similar_to"] for row in table] == ["", old]
    assert list(table[0])[-2:] == ["duplicate_of", "similar_to"]
    assert [row["url"] for row in rows(*export, "--distinct")] == [old]
    refusal = longline(*export, "--distinct", "--since", "0")
    assert (refusal.returncode, "similar_to" in refusal.stderr) == (2, True)
    with pytest.raises(UsageError, match="one of them"):
        crawler.documents(distinct=True, duplicates=True)


def test_the_copies_of_a_similar_page_fold_into_that_page(add, crawler, new_site, edition):
    site, mirror = new_site(), new_site()
    batch = add(site, {"/1.0/": edition("30"), "/2.0/": edition("5")})
    copies = {"/stable/": edition("5"), "/2.0/?print=1": edition("5 (printed)"), "/2.0/index.html": edition("5 now")}
    add(site, copies | {"/amp": edition("5 for phones", canonical="/2.0/")})
    add(mirror, {"/2.0/": edition("5 on this mirror")})
    assert similar(batch, site) == {"/1.0/": None, "/2.0/": "/1.0/"}
    originals = {crawler.why(url).duplicate_of for url in [*map(site.url, [*copies, "/amp"]), mirror.url("/2.0/")]}
    assert originals == {site.url("/2.0/")}


def test_a_page_that_is_first_met_through_a_redirect_is_compared_too(add, site, edition):
    site.route("/2/", edition("2"))
    batch = add(site, {"/1/": edition("1"), "/2": Reply.redirect("/2/")})
    assert similar(batch, site) == {"/1/": None, "/2/": "/1/"}


def test_many_versions_and_their_copies_are_sorted_out_in_one_visit(crawl, site, edition):
    targets = [f"/{tree}/{number}" for tree in ("v", "copy") for number in range(12)]
    for target in targets:
        site.route(target, edition(target.rpartition("/")[2]))
    batch = crawl(*map(site.url, targets))
    assert sorted(document.text[-3:] for document in batch.documents()) == sorted(f" {n}."[-3:] for n in range(12))
    (first,) = batch.documents(distinct=True)
    assert {document.similar_to for document in batch.documents()} == {None, first.url}


@pytest.mark.parametrize("latest", ["3", "4"])
def test_a_canonical_page_that_comes_last_gathers_those_that_name_it(add, crawler, site, edition, latest):
    versions = {f"/{number}": edition(number, canonical="/latest") for number in "123"}
    batch = add(site, {"/0": edition("0")} | versions)
    recrawl(crawler, batch, site, {"/latest": edition(latest, canonical="/latest")})
    assert {crawler.why(site.url(target)).duplicate_of for target in versions} == {site.url("/latest")}
    assert similar(batch, site) == {"/0": None, "/latest": "/0"}


def test_the_canonical_page_stays_when_it_has_the_text_of_a_later_version(add, crawler, site, edition):
    versions = {f"/{number}": edition(number, canonical="/latest") for number in "12"}
    batch = add(site, versions)
    recrawl(crawler, batch, site, {"/latest": edition("2", canonical="/latest")})
    assert similar(batch, site) == {"/latest": None}


def test_pages_of_a_site_are_not_merged_by_way_of_another_site(add, crawler, new_site, edition):
    board, firm = new_site(), new_site()
    add(board, {"/advert": edition("Leeds")})
    add(firm, {f"/jobs/{town}": edition(town) for town in ("Leeds", "York", "Hull")})
    assert crawler.why(firm.url("/jobs/Leeds")).duplicate_of == board.url("/advert")
    documents = crawler.documents(host=firm.host)
    assert {one.url: one.similar_to for one in documents} == {
        firm.url(f"/jobs/{town}"): board.url("/advert") for town in ("York", "Hull")
    }
    assert [one.url for one in crawler.documents(host=firm.host, distinct=True)] == [firm.url("/jobs/York")]


def test_a_version_in_the_title_does_not_hide_the_likeness(add, site):
    text = article(uuid.uuid4().hex, 300)
    pages = {
        f"/{n}": Reply(
            f"<title>connect | Manual {n}.0</title><h1>connect</h1><p>{text}".encode(), headers=page().headers
        )
        for n in "12"
    }
    assert similar(add(site, pages), site) == {"/1": None, "/2": "/1"}


@pytest.mark.parametrize("fate", ["changes", "goes", "is purged"])
def test_a_group_outlives_its_first_page(add, crawler, site, edition, fate):
    batch = add(site, {"/1": edition("1"), "/2": edition("2"), "/3": edition("3"), "/3-again": edition("3")})
    news = follow(crawler, site)
    if fate == "is purged":
        crawler.purge(site.url("/1"))
    else:
        recrawl(crawler, batch, site, {"/1": page() if fate == "changes" else Reply(status=410)})
    left = {"/1": None} if fate == "changes" else {}
    assert similar(batch, site) == left | {"/2": None, "/3": "/2"}
    assert paths(batch, site, distinct=True) == [*left, "/2"]
    assert crawler.why(site.url("/3-again")).duplicate_of == site.url("/3")
    assert news() == {"/1": "upsert" if left else "delete", "/2": "upsert", "/3": "upsert"}


def test_small_changes_leave_a_group_and_the_feed_as_they_are(add, crawler, site, edition, data):
    batch = add(site, {f"/{number}": edition(number) for number in "123"})
    news = follow(crawler, site)
    recrawl(crawler, batch, site, {"/2": edition("22"), "/1": edition("11")})
    assert similar(batch, site) == {"/1": None, "/2": "/1", "/3": "/1"}
    assert news() == {"/1": "upsert", "/2": "upsert"}
    recrawl(crawler, batch, site, {"/2": page(), "/3": edition("11")})
    assert similar(batch, site) == {"/1": None, "/2": None}
    assert "No damage" in longline("verify", "--data", data).stdout


def test_near_copies_under_new_tokens_still_show_a_trap(crawl, site, edition):
    def answer(_):
        links = [f"/s/{uuid.uuid4().hex}/home" for _ in "ab"]
        return edition(f"{uuid.uuid4().hex}\n\nThis view has the number {uuid.uuid4().hex * 2}", *links)

    site.route("/robots.txt", Reply(status=404))
    site.fallback(answer)
    crawl(site.url(), max_pages=200)
    assert len(fetched(site)) < 60


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("/a", "/a/?x=1", True),
        ("/a/", "/a/Default.aspx", True),
        ("/caf%c3%a9", "/caf%C3%A9;jsessionid=1", True),
        ("/", "/#/", True),
        ("/#/agenda", "/?x=1#/agenda?id=top", True),
        ("/#/agenda", "/#/minutes", False),
        ("/", "/#!/agenda", False),
        ("/a.html", "/a.php", False),
    ],
)
def test_what_counts_as_one_path(one, other, same):
    pages = (
        ComparedPage(Signature(t, t.encode(), [], None, None), f"http://a.test{t}", t.encode(), False, None)
        for t in (one, other)
    )
    assert any(sameness(*pages)) == same


@pytest.mark.parametrize("status", [404, 403])
@pytest.mark.parametrize("first", ["/old", "/new"])
def test_a_renamed_page_is_the_document_whichever_is_fetched_first(add, crawler, site, edition, first, status):
    same = edition("30") if status == 404 else page(words=5)
    batch = add(site, {"/old": same})
    if first == "/new":
        add(site, {"/new": same})
    recrawl(crawler, batch, site, {"/old": Reply(status=status)})
    add(site, {"/new": same})
    assert similar(batch, site)["/new"] is None
    if status == 403:  # unlike a 404, it never removes the old page
        assert site.url("/old") in crawler.why(site.url("/new")).notes[0]
    add(site, {"/copy": same})
    assert crawler.why(site.url("/copy")).duplicate_of == site.url("/new")
    recrawl(crawler, batch, site, {"/old": Reply(status=410)})
    add(site, {"/later": same})
    assert similar(batch, site) == {"/new": None}
    assert crawler.why(site.url("/new")).notes == []


def test_a_page_that_recovers_takes_its_copies_back(add, crawler, site, edition):
    batch = add(site, {"/a": edition("30")})
    recrawl(crawler, batch, site, {"/a": Reply(status=403)})
    add(site, {"/b": edition("30"), "/c": edition("30")})
    news = follow(crawler, site)
    recrawl(crawler, batch, site, {"/a": edition("30")})
    assert {crawler.why(site.url(target)).duplicate_of for target in ("/b", "/c")} == {site.url("/a")}
    assert news() == {"/b": "delete"}


def test_an_outage_of_a_page_and_its_copies_moves_nothing(add, crawler, new_site, edition):
    site, mirror = new_site(), new_site()
    add(site, {"/a": edition("30"), "/b": edition("30")})
    batch = add(mirror, {"/a": edition("30")})
    news, mirror_news = follow(crawler, site), follow(crawler, mirror)
    site.route("/b", Reply(status=403))
    recrawl(crawler, batch, site, {"/a": Reply(status=403)})
    recrawl(crawler, batch, mirror, {"/a": edition("30")})
    for target in ("/b", "/a"):
        recrawl(crawler, batch, site, {target: edition("30")})
        assert verdict(crawler, site.url("/b")) == ("duplicate", "near_duplicate")
    assert news() == mirror_news() == {}
