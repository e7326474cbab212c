"""What a crawl reaches besides plain pages: the views of an application, and text files."""

import json
import uuid

import pytest
from pipeline.rig import page, paths, verdict
from render.rig import need_chromium

from longline import Crawler
from longline.testweb import Reply
from longline.testweb.generated import article
from longline.testweb.messages import HTML_TYPE

APP = """<!doctype html><link rel=canonical href="/app/"><div id=app></div><script>
const views = %s;
const draw = () => {
  const name = location.hash.slice(2).split("?")[0] || "home";
  document.title = name;
  app.innerHTML = `<nav><a href="#/">Home</a> <a href="#/agenda">Agenda</a> <a href="#top">Top</a></nav><main>
    <h1 id=start><a href="#/${name == "home" ? "" : name}?id=start">${name}</a></h1><p>${views[name]}</p>
    ${name == "agenda" ? '<a href="#/minutes?id=start">Minutes</a>' : ""}</main>`;
};
addEventListener("hashchange", draw);
draw();
</script>"""


@pytest.fixture(scope="module")
def crawler(tmp_path_factory, dns):
    need_chromium()
    settings = {"render": "auto", "render_processes": 1, "handlers": ["text"]}
    with Crawler(tmp_path_factory.mktemp("views"), delay=0, dns_servers=[dns.nameserver], **settings) as crawler:
        yield crawler


def test_each_view_is_a_document_that_can_be_looked_up_and_purged(crawl, crawler, site):
    views = {name: article(uuid.uuid4().hex, 80).replace("\n", " ") for name in ("home", "agenda", "minutes")}
    site.route("/app/", Reply((APP % json.dumps(views)).encode(), headers=[HTML_TYPE]))
    batch = crawl(site.url("/app/#/"), scope="prefix")
    assert paths(batch, site, duplicates=True) == paths(batch, site) == ["/app/", "/app/#/agenda", "/app/#/minutes"]
    assert all(views[document.title][:60] in document.text for document in batch.documents())
    assert crawler.why(site.url("/app/#/minutes")).url == site.url("/app/#/minutes")
    assert crawler.why(site.url("/app/#top")).url == site.url("/app/")
    assert not any("#" in target or "%23" in target for target in site.targets())
    crawler.purge(site.url("/app/#/agenda"))
    assert paths(batch, site) == ["/app/", "/app/#/minutes"]


def test_a_script_sees_the_phrase_of_a_status(crawl, crawler, site):
    script = "fetch('/gone.md').then((answer) => document.body.append(`${answer.status} - ${answer.statusText}`))"
    site.route("/", Reply(f"<body><script>{script}</script>".encode(), headers=[HTML_TYPE]))
    crawl(site.url())
    assert verdict(crawler, site.url()) == ("skipped", "soft_404")


def test_text_and_markdown_files_are_documents_and_lead_on(crawl, crawler, site):
    guide = "---\ntitle: Guide\n---\n# Tea\n\nSee [the *notes*](../notes.txt).\n\n- a\n- b\n\n```sh\nx_y <z>\n```\n"
    site.route("/", page("/docs/guide.md", "/data.json"))
    site.route(
        "/docs/guide.md",
        Reply(f"{guide}<img src=x onerror=alert(1)>".encode(), headers=[("Content-Type", "application/octet-stream")]),
    )
    site.route("/notes.txt", Reply.text(f"Notes\n\n# 1 *of* 2: {site.url('/last')}"))
    site.route("/data.json", Reply(b"{}", headers=[("Content-Type", "application/json")]))
    site.route("/last", page())
    found = {document.url.removeprefix(site.url("")): document for document in crawl(site.url()).documents()}
    assert sorted(found) == ["/", "/docs/guide.md", "/last", "/notes.txt"]
    assert verdict(crawler, site.url("/data.json")) == ("skipped", "not_html")
    written, notes = found["/docs/guide.md"], found["/notes.txt"]
    assert (written.title, written.media_type, notes.title) == ("Guide", "text/markdown", "Notes")
    assert written.markdown.startswith(
        f"# Tea\n\nSee [the *notes*]({site.url('/notes.txt')}).\n\n- a\n- b\n\n```sh\nx_y <z>\n```"
    )
    assert "onerror" not in written.markdown
    assert notes.markdown.startswith("Notes\n\n\\# 1 \\*of\\* 2")
