"""Batches that archive: which requisites they fetch, how often, and what `why` says of each."""

import json
import uuid
from collections import Counter

import pytest
from pipeline.archive import assert_whole, on_disk, query, records_of
from pipeline.in_process import command
from pipeline.rig import fetched, longline, paths, verdict
from pipeline.showcase import page_with, picture, served, sheet, showcase

from longline import Crawler
from longline.core.requisites import requisite_id
from longline.testweb import Reply

KEPT = ("stored", "requisite")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    with Crawler(tmp_path_factory.mktemp("archiving"), delay=0, allow_networks=["127.1.0.0/16"]) as crawler:
        yield crawler


@pytest.fixture
def archive(corpus, crawl):
    return lambda *seeds, **options: crawl(*seeds, using=corpus, **{"archive": True} | options)


def again(batch, *sites):
    for site in sites:
        site.log.clear()
    batch.recrawl()
    assert batch.wait(120)


def answers(site):
    return {entry.target: entry.status for entry in site.log if entry.target != "/sitemap.xml"}


def test_every_sort_of_requisite_is_fetched_once_and_is_no_document(corpus, archive, site, new_site):
    cdn = new_site()
    wanted = showcase(site, cdn)
    site.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /private"))
    batch = archive(site.url(), max_pages=1)
    assert sorted([*map(site.url, fetched(site)), *map(cdn.url, fetched(cdn))]) == sorted([site.url(), *wanted])
    assert paths(batch, site) == ["/"]
    assert {url: verdict(corpus, url) for url in wanted if verdict(corpus, url) != KEPT} == {
        site.url("/moved.png"): ("redirected", "redirect")
    }
    font = corpus.why(cdn.url("/fonts/own.ttf?"))
    assert (font.linked_from, font.status) == (cdn.url("/theme.css"), 200)
    assert verdict(corpus, site.url("/robots.txt")) == KEPT
    for url in (site.url(), site.url("/robots.txt"), *wanted):
        types = {record["WARC-Type"] for record in records_of(corpus, url)}
        assert types - {"conversion"} == {"request", "response"}, url
    assert_whole(corpus)

    again(batch, site, cdn)
    assert Counter(fetched(site) + fetched(cdn)).most_common(1)[0][1] == 1
    statuses = answers(site) | answers(cdn)
    assert {target for target, status in statuses.items() if status != 304} == {"/moved.png", "/robots.txt"}
    assert len(statuses) == len(wanted) + 2
    done = longline("verify", "--data", corpus._open().where)
    assert done.returncode == 0, done.stdout


def test_without_the_option_nothing_more_is_asked_and_with_it_a_batch_catches_up(corpus, archive, site):
    site.route("/", page_with("<img src=a.png>"))
    site.route("/a.png", picture())
    archive(site.url(), archive=False)
    assert site.targets().count("/robots.txt") == 1
    assert (fetched(site), verdict(corpus, site.url("/a.png"))) == (["/"], ("unknown", None))
    assert [record["WARC-Type"] for record in records_of(corpus, site.url())].count("request") == 0
    archive(site.url())
    assert fetched(site) == ["/", "/", "/a.png"]
    archive(site.url())
    archive(site.url(), name=uuid.uuid4().hex)
    assert fetched(site) == ["/", "/", "/a.png"]


def test_a_shared_requisite_is_fetched_once_a_run_and_politely(corpus, archive, site, new_site):
    cdn, image = new_site(), picture()
    for number in range(30):
        links = f"<a href=/{(number + 1) % 30}>next</a><a href=/{number * 2 % 30}>far</a>"
        site.route(f"/{number}", page_with(f"{links}<link rel=stylesheet href={cdn.url('/a.css')}>"))
    cdn.route("/a.css", sheet("p { background: url(1.png), url(2.png) }"))
    cdn.route("/1.png", image)
    cdn.route("/2.png", image)
    corpus.set_host(cdn.host, delay=0.2)
    batch = archive(site.url("/0"))
    assert sorted(fetched(cdn)) == ["/1.png", "/2.png", "/a.css"]
    assert cdn.shortest_gap() >= 0.2
    assert [record["payload"] for record in records_of(corpus)].count(image.body) == 1

    cdn.route("/a.css", sheet("p { background: url(1.png), url(3.png) }"))
    cdn.route("/3.png", picture())
    again(batch, cdn)
    assert Counter(fetched(cdn)).most_common(1)[0][1] == 1
    assert answers(cdn).items() >= {"/a.css": 200, "/1.png": 304, "/3.png": 200}.items()


def test_each_refusal_has_its_reason(corpus, archive, site, new_site):
    inside = new_site(address="127.2.0.1")
    site.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /private"))
    site.route("/large.png", Reply(b"x" * 50_000, headers=[("Content-Type", "image/png")]))
    site.route("/endless.png", Reply([b"x" * 3000] * 3, headers=[("Content-Type", "image/png")]))
    site.route("/broken.png", Reply(status=500))
    site.route("/loop.png", Reply.redirect("/loop.png"))
    expected = {
        site.url("/private.png"): ("skipped", "robots"),
        inside.url("/secret.png"): ("skipped", "address"),
        site.url("/advert.png"): ("skipped", "exclude"),
        site.url("/large.png"): ("skipped", "too_large"),
        site.url("/endless.png"): ("skipped", "too_large"),
        site.url("/missing.png"): ("failed", "http_404"),
        site.url("/broken.png"): ("failed", "http_500"),
        site.url("/loop.png"): ("redirected", "redirect"),
        site.url("/ninth.png"): ("skipped", "too_many"),
    }
    site.route("/", page_with("".join(f"<img src={url}>" for url in expected)))
    limits = {"max_requisites": 8, "max_requisite_bytes": 5000, "max_tries": 1}
    batch = archive(site.url(), name=uuid.uuid4().hex, exclude="advert", include="nothing", **limits)
    assert {url: verdict(corpus, url) for url in expected} == expected
    assert {corpus.why(url).linked_from for url in expected} == {site.url()}
    assert not inside.log
    assert not {"/private.png", "/advert.png", "/ninth.png"} & set(site.targets())

    for target in ("/ninth.png", "/broken.png"):
        site.route(target, picture())
    archive(site.url(), name=batch.name, max_requisites=9, max_requisite_bytes=60_000)
    mended = ("/ninth.png", "/broken.png", "/large.png")
    assert [verdict(corpus, site.url(target)) for target in mended] == [KEPT] * 3


def test_sheets_that_bring_sheets_without_end_stop_at_the_pages_limit(corpus, archive, site):
    site.fallback(lambda request: sheet("".join(f"@import '{uuid.uuid4()}.css';" for _ in range(3)))(request))
    site.route("/robots.txt", Reply(status=404))
    site.route("/", page_with("<link rel=stylesheet href=a.css>"))
    archive(site.url(), max_requisites=20)
    assert len(fetched(site)) == 1 + 20


def test_an_endless_chain_of_redirects_ends(corpus, archive, site):
    site.fallback(lambda request: Reply.redirect(f"/{int(request.target[1:]) + 1}"))
    site.route("/robots.txt", Reply(status=404))
    site.route("/", page_with("<img src=1>"))
    archive(site.url())
    assert (fetched(site)[-1], verdict(corpus, site.url("/13"))) == ("/12", ("skipped", "too_many"))


@pytest.mark.parametrize("answer", [Reply(status=404), Reply(status=500), page_with("We are back soon")])
def test_no_failure_replaces_a_copy(corpus, archive, site, answer):
    site.route("/", page_with("<img src=a.png>"))
    site.route("/a.png", picture())
    batch = archive(site.url(), max_tries=1)
    site.route("/a.png", answer)
    again(batch)
    found = corpus.why(site.url("/a.png"))
    assert (found.state, found.status, found.notes[0].split(" (")[0]) == ("stored", 200, "the last visit failed")


def test_linked_files_are_kept_within_the_scope_and_a_frame_that_is_a_page_is_asked_for_once(
    corpus, archive, site, new_site
):
    elsewhere = new_site()
    links = f"<a href=a.pdf>a</a><a href='get?b'>b</a><a href={elsewhere.url('/c.pdf')}>c</a>"
    site.route("/", page_with(f"{links}<iframe src=framed></iframe><iframe src=unlisted></iframe>"))
    for target in ("/a.pdf", "/get?b"):
        site.route(target, served(b"%PDF-1.4 " + uuid.uuid4().bytes, "application/pdf"))
    site.route("/framed", page_with("<img src=1.png>"))
    site.route("/unlisted", page_with("<img src=2.png>", "<meta name=robots content=noindex>"))
    site.route("/1.png", picture())
    site.route("/2.png", picture())
    batch = archive(site.url())
    assert paths(batch, site) == ["/", "/framed"]
    kept = ("/a.pdf", "/get?b", "/unlisted", "/1.png", "/2.png")
    assert [verdict(corpus, site.url(target)) for target in kept] == [KEPT] * len(kept)
    assert (fetched(site).count("/framed"), fetched(site).count("/a.pdf"), elsewhere.log) == (1, 1, [])


def test_a_page_stands_in_for_a_requisite_only_if_it_would_replay_as_one(corpus, archive, site):
    frames = "<a href=f>f</a><iframe src='f?utm_source=x'></iframe>"
    site.route("/", page_with(f"{frames}<a href=plain>sheet</a><link rel=stylesheet href=plain>"))
    for target in ("/f", "/f?utm_source=x"):
        site.route(target, page_with(""))
    site.route("/plain", served("p { background: url(a.png) }", "text/plain"))
    site.route("/a.png", picture())
    batch = archive(site.url(), handlers="text")
    assert paths(batch, site) == ["/", "/f", "/plain"]
    assert {"/f?utm_source=x", "/a.png"} <= set(fetched(site))


def test_a_batch_says_what_its_archive_lacks_and_a_requisite_is_not_shown(corpus, archive, site):
    site.route("/", page_with("<img src=a.png><img src=b.png>"))
    site.route("/a.png", picture())
    batch, data = archive(site.url()), ("--data", corpus._open().where)
    shown = command("batches", "show", batch.name, *data).stdout
    assert "The archive keeps 1 requisite." in shown
    assert f"1 failed (http_404), such as {site.url('/b.png')}" in shown
    assert json.loads(command("batches", "show", batch.name, "--json", *data).stdout)["requisites"] == [
        {"state": "failed", "reason": "http_404", "count": 1, "example": site.url("/b.png")},
        {"state": "stored", "reason": None, "count": 1, "example": site.url("/a.png")},
    ]
    for name in ("show", "diff"):
        assert "only a WARC or WACZ export has it" in command(name, site.url("/a.png"), *data).stderr


def test_why_finds_the_one_page_that_still_needs_a_requisite(corpus, archive, site):
    site.route("/", page_with("<img src=a.png>"))
    site.route("/a.png", picture())
    archive(site.url())
    key = requisite_id(site.url("/a.png"))
    query(
        corpus,
        f"""WITH live AS (DELETE FROM requisite_uses WHERE requisite_id = '{key}' RETURNING *)
            INSERT INTO requisite_uses
            SELECT gen_random_uuid(), requisite_id, false, 0, since, since FROM live, generate_series(1, 500)
            UNION ALL SELECT * FROM live""",
    )
    found = corpus.why(site.url("/a.png"))
    assert (found.linked_from, found.notes) == (site.url(), [])


def test_requests_are_recorded_without_credentials(corpus, archive, site):
    key, cookie = uuid.uuid4().hex, uuid.uuid4().hex
    site.route("/", page_with("<img src=a.png>"))
    site.route("/a.png", picture())
    archive(site.url(), host_headers={site.host: {"X-Key": key, "Cookie": f"id={cookie}"}}, user_agent="keeper/1")
    assert site.log[-1].headers["x-key"] == key
    assert not (on_disk(corpus, key) or on_disk(corpus, cookie))
    assert on_disk(corpus, "keeper/1")
    for target in ("/", "/a.png"):
        by_type = {record["WARC-Type"]: record for record in records_of(corpus, site.url(target))}
        assert by_type["request"]["WARC-Concurrent-To"] == by_type["response"]["WARC-Record-ID"]


def test_the_command_says_what_the_archive_keeps_and_lacks(tmp_path, site, new_site):
    busy = new_site()
    busy.route("/c.png", Reply(status=429, headers=[("Retry-After", "3600")]))
    site.route("/", page_with(f"<img src=a.png><img src=b.png><img src={busy.url('/c.png')}>"))
    site.route("/a.png", picture())
    options = ("--archive", "--delay", "0", "--set", "allow_networks=127.1.0.0/16")
    done = longline("crawl", site.url(), *options, "--data", tmp_path)
    assert done.returncode == 0, done.stderr
    said = done.stdout + done.stderr
    assert "The archive keeps 1 requisite." in said
    assert f"1 failed (http_404), such as {site.url('/b.png')}" in said
    assert f"Hosts whose URLs must wait:\n  {busy.host}: 1 URL until" in said
    assert "--archive belongs to a batch" in longline("crawl", "--archive", "--data", tmp_path).stderr
