"""Site rules in a corpus, and reading stored pages again."""

import json

import pytest
from pipeline.in_process import command
from pipeline.rig import longline

from longline.core.settings.batch_settings import NO_SETTINGS
from longline.core.urls.keys import url_id
from longline.pipeline.parse.body_reader import BodyReader
from longline.pipeline.policies.freshness.change_rate import change_rate, observe
from longline.pipeline.reprocess.rereading import reread_version
from longline.pipeline.reprocess.rewriting import rewrite
from longline.state import current_versions
from longline.testweb import Reply
from longline.testweb.generated import article

HTML = ("Content-Type", "text/html")


def page(name, *links, aside="Opening hours", head="", etag=True):
    anchors = "".join(f'<a href="{link}">{link}</a> ' for link in links)
    body = f"""<title>{name}</title>{head}<nav>{anchors}</nav><main><p>{article(name, 300)}</p></main>
    <footer><p id="hours">{aside}</p></footer>"""

    def reply(request):
        if etag and request.headers.get("if-none-match") == '"1"':
            return Reply(status=304)
        return Reply(body.encode(), headers=[HTML, *[("ETag", '"1"')] * etag])

    return reply


def cursor_of(crawler):
    changes = crawler.changes()
    list(changes)
    return changes.cursor


def feed(crawler, since):
    return sorted((change.op, change.url.rpartition("/")[2]) for change in crawler.changes(since))


def sql(crawler, statement):
    with crawler._open().engine.begin() as connection:
        result = connection.exec_driver_sql(statement)
        return result.all() if result.returns_rows else None


def test_a_rule_reaches_stored_pages_with_no_request_and_only_real_changes_reach_the_feed(crawler, crawl, site, data):
    site.route("/", page(f"{site.host} home", "/a", "/plain"))
    site.route("/a", page(f"{site.host} a"))
    site.route("/plain", Reply(f"<title>Plain</title><main>{article(site.host, 200)}</main>".encode(), headers=[HTML]))
    batch, url = crawl(site.url()), site.url("/a")
    before, history, cursor, asked = crawler.document(url), crawler.history(url), cursor_of(crawler), len(site.log)
    assert "Opening hours" not in before.text + before.markdown and crawler.search('"opening"', host=site.host) == []

    assert crawler.set_host(site.host, content=["main", "#hours"], fields={"hours": "#hours"}) == 3
    forecast = crawler.reprocess(host=site.host, dry_run=True)
    assert (forecast.read, forecast.changed, crawler.document(url).text, feed(crawler, cursor)) == (
        3,
        2,
        before.text,
        [],
    )
    report = crawler.reprocess(batch=batch)
    after = crawler.document(url)
    assert (report.outdated, report.read, report.changed, report.left) == (3, 3, 2, 0)
    assert after.text.endswith("Opening hours") and after.markdown.rstrip().endswith("Opening hours")
    assert (after.fields, after.fetched_at) == ({"hours": "Opening hours"}, before.fetched_at)
    assert [(v.fetched_at, v.changed) for v in crawler.history(url)] == [(v.fetched_at, v.changed) for v in history]
    assert (feed(crawler, cursor), len(site.log)) == ([("upsert", ""), ("upsert", "a")], asked)
    assert len(crawler.search('"opening"', host=site.host)) == 2
    assert "the site rule --content #hours matched nothing" in crawler.why(site.url("/plain")).notes

    cursor = cursor_of(crawler)
    assert (crawler.reprocess(host=site.host).read, feed(crawler, cursor)) == (0, [])
    assert command("verify", "--data", data).returncode == 0


def test_a_304_keeps_no_outdated_reading_and_a_new_reading_is_no_sign_of_change(crawler, crawl, site):
    site.route("/", page(site.host))
    batch = crawl(site.url())
    crawler.set_host(site.host, content="#hours")
    for _ in range(2):
        crawler.recrawl(site.url())
        assert batch.wait(60)
    conditions = [request.headers.get("if-none-match") for request in site.log if request.target == "/"]
    assert (crawler.document(site.url()).text, conditions) == ("Opening hours", [None, None, '"1"'])
    [(history,)] = sql(crawler, f"SELECT history FROM checks JOIN urls ON id = url_id WHERE url = '{site.url()}'")
    assert change_rate(history) <= change_rate(observe(observe([], 0.01, False), 0.01, False))


def test_a_rule_can_undo_a_fold_and_bring_it_back(crawler, crawl, site):
    site.route("/", page(f"{site.host} home", "/north", "/south"))
    for branch in ("north", "south"):
        site.route(f"/{branch}", page(site.host, aside=f"Open in the {branch}"))
    batch, cursor = crawl(site.url()), cursor_of(crawler)
    assert (batch.progress().stored, batch.progress().duplicate) == (2, 1)
    crawler.set_host(site.host, content="#hours")
    crawler.reprocess(host=site.host)
    assert {one.text for one in batch.documents()} == {"Opening hours", "Open in the north", "Open in the south"}
    cursor = cursor_of(crawler)
    crawler.set_host(site.host, content="default")
    crawler.reprocess(host=site.host)
    assert (batch.progress().stored, batch.progress().duplicate) == (2, 1)
    assert [op for op, _ in feed(crawler, cursor)] == ["delete", "upsert", "upsert"]


def test_a_page_of_release_1_is_read_again_without_a_change_that_is_none(crawler, crawl, site):
    site.route("/", page(site.host, etag=False))
    batch = crawl(site.url())
    crawler.recrawl(site.url())
    assert batch.wait(60)
    sql(crawler, f"UPDATE versions SET recipe = NULL, outline_hash = NULL WHERE url = '{site.url()}'")
    cursor, report = cursor_of(crawler), crawler.reprocess(host=site.host)
    assert (report.read, report.changed, feed(crawler, cursor)) == (1, 0, [])
    crawler.set_host(site.host, content="#hours")
    assert crawler.reprocess(host=site.host).changed == 1
    assert [version.changed for version in crawler.history(site.url())] == [True, False]


def test_a_link_target_or_a_heading_is_a_change_but_a_token_is_not(crawler, crawl, site):
    def visit(heading, target):
        body = (
            f'<main><{heading}>Brewing</{heading}><p>{article(site.host, 200)} <a href="{target}">More</a></p></main>'
        )
        site.route("/", Reply(f"<title>Tea</title>{body}".encode(), headers=[HTML]))
        cursor = cursor_of(crawler)
        crawler.recrawl(site.url())
        crawl(site.url(), max_depth=0)
        return len(feed(crawler, cursor))

    crawl(site.url("/first"))
    assert [
        visit("h2", "/a?csrf=4f9a1c7e22b84d0e"),
        visit("h2", "/a?csrf=77e1d0c3a9f2456b"),
        visit("h2", "/b?csrf=77e1d0c3a9f2456b"),
        visit("h3", "/b?csrf=77e1d0c3a9f2456b"),
    ] == [1, 0, 1, 1]


def test_a_page_whose_bytes_are_lost_stays_as_it_is_and_is_named(own_crawler, crawl, site, tmp_path):
    site.route("/", page(site.host))
    crawler = own_crawler()
    crawl(site.url(), using=crawler)
    text = crawler.document(site.url()).text
    sql(crawler, "DELETE FROM records WHERE id IN (SELECT record FROM versions)")
    crawler.set_host(site.host, content="#hours")
    report = crawler.reprocess()
    assert (report.read, report.left, crawler.document(site.url()).text) == (0, 1, text)
    assert report.troubles == [f"{site.url()}: this version's bytes are lost: `longline verify` says more"]


def test_the_commands_say_what_is_left_behind_and_what_matched_nothing(site, tmp_path):
    head = '<meta property="og:type" content="shop"><script type="application/ld+json">{"author": "Desk"}</script>'
    site.route("/", page(site.host, head=head, aside="&lt;script&gt;alert(1)&lt;/script&gt;\x1b[2J"))
    data = ("--data", tmp_path / "data")
    longline("hosts", "set", site.host, "--drop", "#gone", *data)
    assert "--drop #gone: on 1 page" in longline("crawl", site.url(), "--delay", "0", *data).stdout
    assert (
        "1 stored page behind: `longline reprocess" in longline("config", "set", "extractor", "all-text", *data).stderr
    )
    assert "1 changed" in longline("reprocess", *data).stdout
    fields = "text,markdown,author,open_graph.type,json_ld"
    row = json.loads(longline("export", "--fields", fields, "-o", "-", *data).stdout)
    assert "alert(1)" in row.pop("text") and "alert" in row.pop("markdown")
    assert row == {"author": "Desk", "open_graph.type": "shop", "json_ld": [{"author": "Desk"}]}

    assert f"--host {site.host}" in longline("hosts", "set", site.host, "--drop", "footer", *data).stderr
    explained = longline("show", site.url(), "--explain", *data)
    assert "<b>dropped</b>: --drop matches it · <code>footer p#hours</code>" in explained.stdout
    assert "<b>kept</b>" in explained.stdout and "read another way" in explained.stderr
    assert "<script" not in explained.stdout and "\x1b" not in explained.stdout


@pytest.mark.parametrize("change", ["purge", "recrawl"])
def test_a_reading_that_is_overtaken_is_not_stored(crawler, crawl, site, change):
    site.route("/", page(site.host, etag=False))
    batch, servers = crawl(site.url()), crawler._open()
    crawler.set_host(site.host, content="#hours")
    settings = servers.settings()
    with servers.engine.connect() as connection:
        [old] = current_versions.load(connection, [url_id(site.url())]).values()
    late = reread_version(old, BodyReader(settings, None, lambda: None, anchors=False), settings)
    site.route("/", page(site.host, aside="Closed today", etag=False))
    getattr(crawler, change)(site.url())
    assert batch.wait(60)
    with servers.engine.begin() as connection:
        assert rewrite(connection, [late], settings, NO_SETTINGS, lambda records: pytest.fail("it wrote bytes")) == 0
    assert [one.text for one in batch.documents()] == ([] if change == "purge" else ["Closed today"])


HANDLER = """
from longline.plugins import Content

class Notes:
    media_types = ("application/x-notes",)
    extensions = ("notes",)

    def __call__(self, response):
        return Content(text=response.body.decode({encoding!r}))
"""


def test_a_file_that_its_handler_failed_on_is_read_by_the_mended_one(site, tmp_path):
    site.route("/a.notes", Reply("Grüner Tee".encode(), headers=[("Content-Type", "application/octet-stream")]))
    data, handler = ("--data", tmp_path / "data"), ("--set", f"handlers={tmp_path}/notes.py:Notes")
    (tmp_path / "notes.py").write_text(HANDLER.format(encoding="ascii"))
    assert "handler" in longline("crawl", site.url("/a.notes"), "--delay", "0", *handler, *data).stdout
    (tmp_path / "notes.py").write_text(HANDLER.format(encoding="utf-8"))
    assert "1 changed" in longline("reprocess", *handler, *data).stdout
    assert longline("show", site.url("/a.notes"), *data).stdout.endswith("Grüner Tee\n")
    assert command("verify", *data).returncode == 0
