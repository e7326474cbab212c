import json
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from pipeline.rig import fetched, longline, markup, page, paths, rows, verdict
from plugins import unruly
from plugins.samples import captioned, pdf, picture

from longline import Crawler, UsageError
from longline.query.plugin_faults import failing_plugins
from longline.testweb import Reply
from longline.testweb.generated import article

EXAMPLE = Path(__file__).parents[2] / "docs/examples/pull_fields.py"
OURS = unruly.__file__


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("plugged")


@pytest.fixture(scope="module")
def crawler(folder):
    settings = {
        "handlers": ["pdf", "images", f"{OURS}:Notes"],
        "url_filters": [f"{OURS}:refuse"],
        "scorer": f"{OURS}:score",
        "extractors": [f"{OURS}:vandal", f"{OURS}:heading"],
    }
    with Crawler(folder, delay=0, parse_processes=1, **settings) as crawler:
        yield crawler


def file(body, media_type, *headers):
    return Reply(body, headers=[("Content-Type", media_type), *headers])


def prose():
    return article(uuid.uuid4().hex, 120).replace("\n", " ")


def priced(text, price):
    return markup(f"<title>Kettle</title><main data-price={price}><p>{text}</p></main>")


def conditional(reply):
    tagged = Reply(reply.body, headers=[*reply.headers, ("ETag", '"1"')])
    return lambda request: Reply(status=304) if "If-None-Match" in request.headers else tagged


def again(crawler, batch, *urls):
    """The URLs that the change feed then gives."""
    changes = crawler.changes()
    list(changes)
    crawler.recrawl(urls)
    assert batch.wait(120)
    return {change.url: change.document for change in crawler.changes(changes.cursor)}


def test_a_filter_covers_links_redirects_sitemaps_and_feeds_but_not_seeds(crawl, crawler, site):
    feed = '<link rel="alternate" type="application/rss+xml" href="/news.rss">'
    site.route("/", page("/private-link", "/hop", "/good-hop", head=feed))
    site.route("/hop", Reply.redirect("/private-hop"))
    site.route("/good-hop", Reply.redirect("/open"))
    site.route(
        "/sitemap.xml", file(f"<urlset><url><loc>{site.url('/private-map')}</loc></url></urlset>".encode(), "text/xml")
    )
    site.route("/news.rss", file(b"<rss><channel><item><link>/private-news</link></item></channel></rss>", "text/xml"))
    site.fallback(lambda request: page())
    batch = crawl(site.url(), site.url("/private-seed"))
    assert paths(batch, site) == ["/", "/open", "/private-seed"]
    for way in ("link", "hop", "map", "news"):
        found = crawler.why(site.url(f"/private-{way}"))
        assert (found.state, found.reason, found.rule) == ("skipped", "filter", "unruly.py:refuse: it is private")
        assert f"/private-{way}" not in fetched(site)


def test_a_plugin_that_fails_costs_only_its_own_result(crawl, crawler, site, folder):
    site.route("/", page("/crashes", "/unscored", "/x-raises", "/x-quits", "/h-crashes.rtf", "/private", "/fine"))
    site.route("/h-crashes.rtf", file(b"notes", "text/x-notes"))
    site.fallback(lambda request: page())
    batch = crawl(site.url())
    assert paths(batch, site) == ["/", "/crashes", "/fine", "/unscored", "/x-quits", "/x-raises"]
    assert all(document.fields["title"] == document.title for document in batch.documents())
    assert [d.url for d in batch.documents() if "vandal" in d.fields and "/x-" in d.url] == []

    def notes(path):
        return " | ".join(crawler.why(site.url(path)).notes)

    assert "plug-in unruly.py:refuse failed: it crashed" in notes("/crashes")
    assert "plug-in unruly.py:score failed: it returned NaN" in notes("/unscored")
    assert "plug-in unruly.py:vandal failed: it raised KeyError" in notes("/x-raises")
    assert (notes("/fine"), crawler.why(site.url("/fine")).priority["scorer"]) == ("", 2)
    unread = crawler.why(site.url("/h-crashes.rtf"))
    assert (unread.state, unread.reason) == ("failed", "handler")
    assert unread.rule.startswith("plug-in unruly.py:Notes failed: it crashed")
    assert "in misbehave" in (folder / "logs/process.log").read_text()
    with crawler._reading() as connection:
        counts = {note.split()[1]: urls for urls, _, note in failing_plugins(connection, batch._id)}
    assert counts == {"unruly.py:Notes": 1, "unruly.py:refuse": 1, "unruly.py:score": 1, "unruly.py:vandal": 3}


def test_a_change_in_fields_alone_reaches_the_feed_and_the_history(crawl, crawler, site, folder):
    text, url = prose(), site.url()
    site.route("/", priced(text, 4.5))
    batch = crawl(url)
    site.route("/", priced(text, 4.5))
    assert again(crawler, batch, url) == {}
    site.route("/", priced(text, 5))
    fields = {"vandal": True, "title": "Kettle", "type": "text/html", "price": 5}
    assert again(crawler, batch, url)[url].fields == fields
    assert [(v.changed, v.fields["price"]) for v in crawler.history(url)] == [(True, 4.5), (False, 4.5), (True, 5)]
    assert [row["fields"] for row in rows("export", "--batch", batch.name, "--data", folder)] == [fields]
    assert "fields.price" in longline("show", url, "--data", folder).stdout


def test_files_become_documents_and_their_links_are_followed(crawl, crawler, site):
    text = prose()
    report = pdf([text], links=["from-pdf", "mailto:a@a.test"], info="/Title (Report)")
    site.route("/", page("/report.pdf", "/get?id=1", "/hidden.pdf", "/broken.pdf", "/a.rtf", "/film.mp4", "/data"))
    site.route("/report.pdf", file(report, "application/pdf"))
    site.route("/get?id=1", file(pdf([text], info="/Title (Report)"), "application/octet-stream"))
    site.route("/hidden.pdf", file(pdf([prose()]), "application/pdf", ("X-Robots-Tag", "noindex")))
    site.route("/broken.pdf", file(b"%PDF-1.4 and no more", "application/pdf"))
    site.route("/a.rtf", file(b"<script> \0\n\nsee /from-notes", "application/octet-stream"))
    site.route("/data", file(b"\0\1", "application/octet-stream"))
    site.fallback(lambda request: page())
    batch = crawl(site.url())
    assert paths(batch, site) == ["/", "/a.rtf", "/from-notes", "/from-pdf", "/report.pdf"]
    document = crawler.document(site.url("/report.pdf"))
    assert (document.media_type, document.body, document.text.split()) == ("application/pdf", report, text.split())
    assert (document.fields["pages"], document.fields["title"]) == (1, "Report")
    html = crawler.document(site.url("/a.rtf")).html
    assert "<title>&lt;b&gt;Notes&lt;/b&gt;</title>" in html
    assert "<p>&lt;script&gt; \ufffd</p>\n<p>see /from-notes</p>" in html
    assert [
        verdict(crawler, site.url(path)) for path in ("/get?id=1", "/hidden.pdf", "/broken.pdf", "/film.mp4", "/data")
    ] == [
        ("duplicate", "near_duplicate"),
        ("skipped", "noindex"),
        ("failed", "handler"),
        ("skipped", "extension"),
        ("skipped", "not_html"),
    ]


def test_pictures_are_told_apart_by_their_bytes_and_make_neither_a_trap_nor_a_mirror(crawl, crawler, site, new_site):
    caption, other = prose(), new_site()
    bodies = [*(picture() for _ in range(60)), captioned(caption), captioned(caption)]
    bodies.append(bodies[0])
    for one, shown in ((site, bodies), (other, bodies[:20])):
        one.route("/", markup("".join(f"<img src=/thumb?id={number}>" for number in range(len(shown)))))
        for number, body in enumerate(shown):
            one.route(f"/thumb?id={number}", file(body, "image/png"))
    batch = crawl(site.url())
    assert (batch.progress().stored, batch.progress().reasons["duplicate"]) == (63, {"exact_duplicate": 1})
    with crawler._reading() as connection:  # pages that bring nothing new are what a trap is learnt from
        stale = "SELECT count(*) FROM pages JOIN members USING (url_id) WHERE stale AND batch_id = %s"
        assert connection.exec_driver_sql(stale, (batch._id,)).scalar() == 1
    crawl(other.url())
    assert crawler.why(other.url()).mirror_of is None

    kept, redrawn = site.url("/thumb?id=30"), site.url("/thumb?id=31")
    site.route("/thumb?id=31", file(picture(), "image/png"))
    assert list(again(crawler, batch, kept, redrawn)) == [redrawn]


def test_plugins_that_are_switched_on_later_get_what_was_left_out(crawl, crawler, site, configure):
    site.route(
        "/",
        conditional(markup("<title>T</title><a href=a.pdf>a</a><a href=get>b</a><a href=no.pdf rel=nofollow>c</a>")),
    )
    site.route("/a.pdf", conditional(file(pdf([prose()]), "application/pdf")))
    site.route("/old.pdf", file(pdf([prose()]), "application/pdf"))
    site.route("/other", page("/get-too"))
    for path in ("/get", "/get-too"):
        site.route(path, file(pdf([prose()]), "application/pdf"))
    old, refused = crawl(site.url("/old.pdf")), site.url("/private-later")
    site.route("/filtered", page(refused))
    crawl(site.url("/filtered"))
    assert verdict(crawler, refused) == ("skipped", "filter")

    with configure(crawler, handlers=[], extractors=[], url_filters=[]):
        batch = crawl(site.url(), site.url("/other"), name=uuid.uuid4().hex, exclude="get-too")
        crawl(site.url("/other"))
        crawl(site.url("/filtered"))
        assert verdict(crawler, refused) == ("failed", "http_404")
        assert [crawler.why(site.url(path)).reason for path in ("/a.pdf", "/get")] == ["extension", "not_html"]
        assert again(crawler, old, site.url("/old.pdf")) == {}

    crawl(name=batch.name)
    assert paths(batch, site) == ["/", "/a.pdf", "/get", "/other"]
    assert "/no.pdf" not in fetched(site)
    assert paths(crawl(site.url("/other"), name=uuid.uuid4().hex), site) == ["/get-too", "/other"]
    assert crawler.document(site.url()).fields == {}
    assert again(crawler, batch, site.url())[site.url()].fields["vandal"]
    assert again(crawler, batch, site.url(), site.url("/a.pdf")) == {}
    assert [entry.status for entry in site.log[-2:]] == [304, 304]


def test_a_plugin_that_cannot_be_loaded_stops_the_crawl_before_it_starts(crawler, site, tmp_path, folder):
    done = longline("crawl", site.url(), "--set", "extractors=mine.py:price", cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert f"cannot load the extractor {tmp_path}/mine.py:price: cannot read" in done.stderr
    with Crawler(folder, url_filters="absent:refuse") as other, pytest.raises(UsageError, match="No module named"):
        other.enqueue(site.url())
    assert site.log == []


def test_the_example_pulls_fields(site, tmp_path):
    product = """<div itemscope itemtype="https://schema.org/Product"><h1 itemprop=name>Kettle</h1>
        <b itemprop=price content={}>€ 24,50</b><meta itemprop=priceCurrency content=EUR>
        <ul class=features><li>1.7 l<li>Steel</ul></div>"""
    site.route("/", page("/kettle", "/odd"))
    site.route("/kettle", markup(product.format("24.50")))
    site.route("/odd", markup(product.format("ask")))
    (tmp_path / "longline.toml").write_text("delay = 0\nparse_processes = 1\n")
    done = subprocess.run([sys.executable, EXAMPLE, site.url()], cwd=tmp_path, capture_output=True, timeout=180)
    assert done.returncode == 0, done.stderr
    fields = {"name": "Kettle", "price": 24.5, "currency": "EUR", "features": ["1.7 l", "Steel"]}
    assert list(map(json.loads, done.stdout.splitlines())) == [{"url": site.url("/kettle"), **fields}]
