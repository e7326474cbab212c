"""Longline's own exports, imported."""

from datetime import UTC, datetime

import pytest
from archives.made import HTML, page_of, response
from pipeline.archive import refetch, story
from pipeline.changing_site import eventful_history
from pipeline.imported import DATES, all_of, assert_adds_up, assert_verified, history_of
from pipeline.in_process import command
from pipeline.rig import page
from render.rig import need_chromium

from longline import Crawler
from longline.testweb import Reply

_OF_THE_CORPUS = ("batches", "depth", "checked_at", "pagerank", "inlinks")


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    with Crawler(tmp_path_factory.mktemp("other")) as corpus:
        yield corpus


@pytest.fixture
def export(data, tmp_path):
    def run(name, sites, *options):
        hosts = (f"--host={site.host}" for site in sites)
        done = command("export", "-o", tmp_path / name, *hosts, *options, "--data", data)
        assert done.returncode == 0, done.stderr
        return tmp_path / name

    return run


def documents_of(crawler, sites):
    found = crawler.documents(host=[site.host for site in sites], duplicates=True)
    facts = ({key: value for key, value in vars(one).items() if key[0] != "_"} | {"html": one.html} for one in found)
    return {one["url"]: {key: one[key] for key in one.keys() - _OF_THE_CORPUS} for one in facts}


def test_a_corpus_that_is_exported_and_imported_has_the_same_documents_and_versions(
    crawler, crawl, take, new_site, export, other
):
    sites = site, outside, mixed = new_site(), new_site(), new_site()
    eventful_history(crawler, crawl, site, outside)
    targets, text = ["/a", "/copy", "/moves", "/missing", "/vanishes", "/hides", "/breaks"], story(200)
    mixed.route("/", page(*targets))
    for target in targets[2:]:
        mixed.route(target, Reply(status=404) if target == "/missing" else page())
    mixed.route("/a", Reply(page_of(text, head=f'<link rel="canonical" href="{mixed.url("/a")}">'), headers=[HTML]))
    mixed.route("/copy", Reply(page_of(text), headers=[HTML]))
    mixed.route("/framed", page(head='<link rel="stylesheet" href="/a.css"><iframe src="/frame"></iframe>'))
    mixed.route("/frame", page())
    mixed.route("/a.css", Reply(b"p { margin: 0 }", headers=[("Content-Type", "text/css")]))
    batch = crawl(mixed.url())
    crawl(mixed.url("/framed"), archive=True, max_depth=0)
    changes = {"/moves": Reply.redirect("/a", 301), "/hides": page(head='<meta name="robots" content="noindex">')}
    refetch(crawler, batch, mixed, changes | {"/vanishes": Reply(status=404), "/breaks": Reply(status=403)})
    if crawler.why(mixed.url("/vanishes")).state != "gone":  # in some orders of the answers, a probe has confirmed it
        refetch(crawler, batch, mixed, {"/vanishes": Reply(status=404)})
    between = mixed.url("/between")
    take(response(between, DATES[0]), response(between, DATES[2], b"", "304 Not Modified", ()))
    take(response(between, DATES[1]))
    urls = [site.url(), outside.url(), between, mixed.url(), *map(mixed.url, targets)]
    assert [one.state for one in crawler.history(mixed.url("/vanishes"))] == ["stored", "gone"]
    assert crawler.why(mixed.url("/copy")).state == "duplicate"

    for name, options in (("all.wacz", ["--versions"]), ("all.warc", ["--versions"]), ("present.warc.gz", [])):
        made = export(name, sites, *options)
        report = other.import_archive(made)
        assert_adds_up(report)
        assert (report.damaged, report.left_out, report.held_back) == (0, {}, 0)
        assert documents_of(other, sites) == documents_of(crawler, sites)
        assert [other.why(mixed.url(path)).reason for path in ("/a.css", "/frame")] == ["requisite"] * 2
        if options:
            assert [history_of(other, url) for url in urls] == [history_of(crawler, url) for url in urls]
        assert_verified(other)
        other.batch(name).delete()

        before = all_of(crawler)
        assert crawler.import_archive(made).batch is None
        assert all_of(crawler) == before


def test_a_rendered_page_comes_back_rendered_and_no_bare_shell_replaces_it(crawler, crawl, take, site, export, other):
    need_chromium()
    text = story()
    shell = (
        f'<title>App</title><div id="app"></div><script>app.innerHTML = "<p>{text.split()[0]}</p>".repeat(9)</script>'
    )
    site.route("/", Reply(shell.encode(), headers=[HTML]))
    crawl(site.url(), render="always")
    site.log.clear()
    other.import_archive(export("rendered.warc.gz", [site]))
    assert other.document(site.url()).rendered
    assert documents_of(other, [site]) == documents_of(crawler, [site])
    assert history_of(other, site.url()) == history_of(crawler, site.url())

    later = response(site.url(), datetime.now(UTC).isoformat(), shell.encode())
    assert take(later, using=other, render="always").held_back == 1
    assert other.document(site.url()).rendered and site.log == []
