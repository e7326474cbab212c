import time
import uuid
from contextlib import suppress

import psutil
import pytest
from pipeline.rig import archived, fetched, longline, page, paths, verdict, wait_until
from plugins import unruly
from process_watch import words_of
from render.rig import need_chromium, shell
from warcio import ArchiveIterator

from longline import Crawler
from longline.core.settings.model import Settings
from longline.net.browser.browser_messages import Answer, BrowserRequest, Subresource
from longline.net.fetch_error import FetchError
from longline.pipeline.fetch.subresource_fetcher import _client_for
from longline.pipeline.subresources.subresource_cache import AnswerCache
from longline.state.db.engine import transact
from longline.state.host_rules import change_rule
from longline.testweb import Reply
from longline.testweb.generated import article
from longline.testweb.messages import HTML_TYPE
from longline.testweb.scripted import SHELL, scripted_site

GAP = 0.05


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("rendered")


@pytest.fixture(scope="module")
def crawler(data, dns):
    need_chromium()
    settings = {
        "render": "auto",
        "render_hosts": {"*.always.test": "always", "*.never.test": "never"},
        "host_headers": {"keyed.test": {"Authorization": "the operator's"}},
        "block_lists": [data / "blocked.txt"],
        "allow_networks": ["127.1.0.0/16"],
        "extractors": [f"{unruly.__file__}:price"],
        "url_filters": [f"{unruly.__file__}:refuse"],
        "handlers": [f"{unruly.__file__}:Notes"],
        "parse_processes": 1,
        "render_processes": 1,
    }
    (data / "blocked.txt").write_text("ads.test\n")
    limits = {"delay": GAP, "lease_seconds": 3, "max_page_bytes": 100_000, "max_tries": 1}
    with Crawler(data, dns_servers=[dns.nameserver], **settings, **limits) as crawler:
        yield crawler


@pytest.fixture
def named(web, dns, new_site):
    def make(host):
        address = new_site().address
        dns.add(host, address)
        return web.site(host, address=address)

    return make


def drawn(script):
    return Reply(shell(script), headers=[HTML_TYPE])


def words():
    return article(uuid.uuid4().hex, 60).replace("\n", " ")


def records_of(data, url):
    for path in data.glob("warc/*.warc.gz"):
        with path.open("rb") as file:
            for record in ArchiveIterator(file):
                if record.rec_headers["WARC-Target-URI"] == url:
                    yield record.rec_type, record.content_type.partition(";")[0], record.content_stream().read()


def render_processes():
    """The render worker's, and all that they started."""
    for process in psutil.Process().children():
        if "--queues=longline.render" in words_of(process):
            return [process, *process.children(recursive=True)]
    return []


def test_a_plain_crawl_takes_a_client_rendered_site_whole_and_politely(crawler, crawl, data, site, named):
    pages, never = scripted_site(site, 4, fan=2), named("a.never.test")
    never.route("/", drawn(f'say("{words()}")'))
    crawl(site.url(), never.url())
    done = longline("crawl", site.url(), never.url(), "--data", data)
    assert done.returncode == 0, done.stderr
    assert f"1 page looked empty without JavaScript, such as {never.url()}" in done.stdout + done.stderr
    assert not crawler.document(never.url()).rendered
    for target, content in pages.items():
        document = crawler.document(site.url(target))
        assert (document.title, verdict(crawler, document.url)) == (content.title, ("stored", None))
        assert content.text in document.text
    assert site.shortest_gap() >= GAP
    wanted = [*pages, *(f"/api{target}" for target in pages), "/static/app.js", "/static/app.css"]
    assert sorted(fetched(site)) == sorted(wanted)
    assert all(entry.headers["User-Agent"].startswith("longline/") for entry in site.log)
    assert sorted(url for url in archived(data) if url.startswith(site.url())) == sorted(map(site.url, pages))


def test_plugins_see_a_page_once_as_it_is_stored_and_files_are_not_rendered(crawler, crawl, data, named):
    shop, text = named("shop.always.test"), words()
    script = f"""say("{text}"); get("/price").then((textContent) => add("b", {{textContent}}));
                 for (const href of ["/private", "/shop/wiped", "/a.rtf"]) link(href)"""
    kettle, wiped = shell(script), shell("document.body.replaceChildren()", f"<p>{article('wiped', 400)}</p><b>3</b>")
    for path, body in (("/shop/kettle", kettle), ("/shop/wiped", wiped)):
        shop.route(path, Reply(body, headers=[HTML_TYPE, ("X-Stock", "7")]))
    shop.route("/price", Reply(b"4"))
    notes = Reply(b"<html><script></script>", headers=[("Content-Type", "text/x-notes"), ("ETag", '"1"')])
    shop.route("/a.rtf", lambda request: Reply(status=304) if "If-None-Match" in request.headers else notes)
    url, unrendered, file = map(shop.url, ("/shop/kettle", "/shop/wiped", "/a.rtf"))
    batch = crawl(url)

    assert crawler.document(url).fields == {"price": "4", "stock": "7", "sent": len(kettle)}
    assert crawler.document(unrendered).fields == {"price": "3", "stock": "7", "sent": len(wiped)}
    assert [crawler.why(one).notes for one in (url, unrendered)] == [[], ["not rendered: its scripts left it empty"]]
    assert "".join(log.read_text() for log in data.glob("logs/*.log")).count("asked about") == 2
    assert verdict(crawler, shop.url("/private")) == ("skipped", "filter")
    assert (crawler.document(file).rendered, crawler.document(file).fields) == (False, {"notes": True})

    shop.route("/price", Reply(b"5"))
    crawler.recrawl([url, file])
    assert batch.wait(120)
    assert [(v.changed, v.fields["price"]) for v in crawler.history(url)] == [(True, "4"), (True, "5")]
    assert [entry.status for entry in shop.log if entry.target == "/a.rtf"] == [200, 304]


def test_both_forms_are_kept_and_a_recrawl_sees_behind_the_shell(crawler, crawl, data, site):
    pages = scripted_site(site, 2)
    batch, url = crawl(site.url()), site.url("/pages/1")
    first = crawler.document(url)
    assert (first.rendered, first.body) == (True, SHELL)
    assert f"<h1>{pages['/pages/1'].title}</h1>" in first.html
    assert longline("show", url, "--html", "--data", data).stdout == first.html
    assert sorted(records_of(data, url)) == [
        ("conversion", "text/html", first.html.encode()),
        ("conversion", "text/plain", first.text.encode()),
        ("response", "application/http", SHELL),
    ]

    pages["/pages/1"].text = news = words()
    assert crawler.recrawl([url, site.url()]) == 2
    assert batch.wait(120)
    assert news in crawler.document(url).text
    assert [version.changed for version in crawler.history(site.url())] == [True, False]
    assert [entry.status for entry in site.log if entry.target == "/static/app.js"] == [200, 304]

    site.route("/api/pages/1", Reply(status=500))
    crawler.recrawl([url])
    assert batch.wait(120)
    assert news in crawler.document(url).text
    assert "/api/pages/1 (HTTP 500)" in crawler.why(url).rule

    crawler.purge(url)
    assert list(records_of(data, url)) == []


def test_the_browsers_requests_go_by_the_fetchers_rules(crawler, crawl, site, named, web):
    other, keyed, ads, guarded = named("other.test"), named("keyed.test"), named("ads.test"), web.site()
    for open_site in (other, keyed, ads, guarded):
        open_site.fallback(Reply(b"from afar", headers=[("Access-Control-Allow-Origin", "*")]))
    other.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /private\nCrawl-delay: 0.3"))
    site.route("/hop", Reply.redirect(other.url("/private/hop")))
    site.route("/huge", Reply(b"x" * 200_000))
    site.route("/query", lambda request: Reply(b"posted " + request.body))
    urls = [other.url("/one"), other.url("/two"), keyed.url("/data"), other.url("/private"), "/hop", "/huge"]
    urls += [ads.url("/ad"), guarded.url("/inside")]
    script = f"""for (const url of {urls}) get(url).then((text) => say(url + " " + text), () => say(url + " refused"));
                 get("/query", {{method: "POST", body: "tea"}}).then(say)"""
    site.route("/", drawn(script))
    crawl(site.url())

    html = crawler.document(site.url()).html
    assert [f"{url} from afar" in html for url in urls] == [True] * 3 + [False] * 5
    assert [f"{url} refused" in html for url in urls] == [False] * 3 + [True] * 5
    assert "posted tea" in html
    assert sorted(other.targets()) == ["/one", "/robots.txt", "/two"]
    assert other.shortest_gap() >= 0.3
    assert site.shortest_gap() >= GAP
    assert ads.log == guarded.log == []
    assert [entry.headers.get("Authorization") for entry in keyed.log] == [None, None]
    assert sum(note.startswith("the browser did not get") for note in crawler.why(site.url()).notes) == 3


def test_only_a_page_from_a_private_address_may_reach_one(site):
    settings = Settings(allow_networks=("127.0.0.0/8",))
    private, public = (Subresource(BrowserRequest("GET", site.url(), []), True, flag, 0, 1) for flag in (True, False))
    assert _client_for(private, settings).address_of(site.url()) == site.address
    with pytest.raises(FetchError, match="neither public nor allowed"):
        _client_for(public, settings).address_of(site.url())


def test_each_host_has_its_mode_and_scripts_may_redirect_or_say_not_found(crawler, crawl, site, named):
    always = named("a.always.test")
    enriched = Reply(shell('link("/more")', f"<p>{article('enriched', 400)}</p>"), headers=[HTML_TYPE])
    always.route("/", enriched)
    always.route("/more", page())
    site.route("/", page("/enriched", "/leaves", "/missing"))
    site.route("/enriched", enriched)
    site.route("/leaves", drawn('location.replace("/arrived")'))
    site.route("/arrived", page())
    site.route("/missing", drawn('document.title = "Page not found"; say("Page not found")'))
    crawl(always.url(), site.url())

    rendered = [crawler.document(url).rendered for url in (always.url("/more"), site.url("/enriched"))]
    assert rendered == [True, False]
    assert verdict(crawler, site.url("/more")) == ("unknown", None)
    assert verdict(crawler, site.url("/leaves")) == ("redirected", "script")
    assert verdict(crawler, site.url("/arrived")) == ("stored", None)
    assert verdict(crawler, site.url("/missing")) == ("skipped", "soft_404")


def test_unrendered_shells_are_a_trap_only_if_they_lead_to_more_of_their_kind(crawl, named):
    never = named("b.never.test")
    items = [f"/item?id={number}" for number in range(60)]
    never.route("/", page(*items, "/days?day=1"))
    never.route("/robots.txt", Reply(status=404))

    def answer(request):
        kind, _, number = request.target.partition("=")
        onward = f'<a href="{kind}={int(number) + 1}">On</a>' if kind == "/days?day" else ""
        return Reply(shell("", onward), headers=[HTML_TYPE])

    never.fallback(answer)
    batch = crawl(never.url(), max_pages=200)
    assert set(items) <= set(never.targets())
    assert batch.progress().reasons["skipped"] == {"trap": 1}


def test_a_crash_and_a_killed_worker_each_cost_one_render(crawler, site):
    same = drawn('get("/api" + location.pathname).then(say)')
    site.route("/", page("/1", "/2", "/3", "/4", "/5"))
    for number in "12345":
        site.route(f"/{number}", same)
        site.route(f"/api/{number}", Reply(words().encode(), delay=1 if number in "24" else 0))
    batch = crawler.enqueue([site.url()])

    def kill_at(target, chosen):
        wait_until(lambda: not batch.wait(0.05) and target in site.targets())
        for process in render_processes():
            with suppress(psutil.NoSuchProcess):
                if chosen in " ".join(process.cmdline()):
                    process.kill()

    kill_at("/api/2", "--type=renderer")
    kill_at("/api/4", "--queues=longline.render")
    assert batch.wait(120)

    assert paths(batch, site) == ["/", "/1", "/2", "/3", "/4", "/5"]
    assert [crawler.document(site.url(f"/{number}")).rendered for number in "12345"] == [True, False] * 2 + [True]
    assert crawler.why(site.url("/2")).notes == ["not rendered: the browser crashed"]
    assert crawler.why(site.url("/4")).notes == ["not rendered: the render worker died"]
    assert crawler.document(site.url("/4")).html == same.body.decode()
    assert len(fetched(site)) == len(set(fetched(site)))


def test_a_paused_site_holds_neither_a_browser_nor_a_visit_and_loses_no_render(crawler, site):
    site.route("/", drawn('get("/first").then(() => get("/second")).then(say)'))
    site.route("/first", Reply(delay=2.5))
    site.route("/second", Reply(words().encode()))
    site.route("/start", Reply.redirect("/"))
    servers, batch = crawler._open(create=True), crawler.enqueue([site.url("/start")])
    wait_until(lambda: not batch.wait(0.05) and "/first" in site.targets())
    transact(servers.engine, lambda db: change_rule(db, site.host, paused=True))
    wait_until(lambda: not batch.wait(0.05) and crawler.why(site.url()).state == "queued")
    assert fetched(site) == ["/start", "/", "/first"]
    transact(servers.engine, lambda db: change_rule(db, site.host, paused=False))
    assert batch.wait(120)
    assert (crawler.document(site.url()).rendered, crawler.why(site.url()).notes) == (True, [])


def test_the_cache_keeps_within_its_bytes_and_drops_what_was_used_least(crawler):
    servers = crawler._open(create=True)
    cache = AnswerCache(servers.redis, "bounded:")
    subresources = [
        Subresource(BrowserRequest("GET", f"http://a.test/{number}", []), True, False, 0, 1) for number in range(20)
    ]
    for subresource in subresources:
        cache.put(subresource, Answer(200, [], b"x" * 1000, at=time.time()), 5500)
        cache.get(subresources[0])
    assert [number for number, subresource in enumerate(subresources) if cache.get(subresource)] == [0, 16, 17, 18, 19]
    cache.put(subresources[1], Answer(200, [("Cache-Control", "no-store")]), 5500)
    cache.put(subresources[2], Answer(200, [], b"x" * 2000), 5500)
    assert cache.get(subresources[1]) is cache.get(subresources[2]) is None


def test_an_archive_keeps_what_the_scripts_asked_for(crawler, site):
    scripted_site(site, 1)
    site.route("/static/photo.jpg", Reply(b"a photo", headers=[("Content-Type", "image/jpeg")]))
    site.route("/static/own.woff2", Reply(b"a font", headers=[("Content-Type", "font/woff2")]))
    assert crawler.enqueue(site.url(), archive=True).wait(120)
    loaded = ("/static/app.js", "/static/app.css", "/static/own.woff2", "/static/photo.jpg", "/api/")
    assert {verdict(crawler, site.url(target)) for target in loaded} == {("stored", "requisite")}
    assert crawler.document(site.url()).title == f"Page 0 of {site.host}"
