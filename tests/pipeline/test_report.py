"""`longline report`, on a real crawl."""

import os
import re
import shutil
import subprocess

import pytest
from bs4 import BeautifulSoup
from pipeline.in_process import command
from pipeline.rig import markup, page, tree

from longline.query.report.facts import read_facts
from longline.testweb import Reply, html
from longline.testweb.generated import article

TITLE = '</title><script>document.title = "ran"</script><img src="/pixel"> & \u202eco'


def report(*arguments, **environment):
    done = command("report", *arguments, **environment)
    assert done.returncode == 0, done.stderr
    return BeautifulSoup(done.stdout, "html.parser")


def facts_of(crawler, batch, limit=50):
    return read_facts(crawler._open(create=False).engine, [batch.name], limit)


def holders_by_url(facts):
    return {link.url: (link.reason, {(h.url, h.via) for h in link.holders.items}) for link in facts.broken.items}


def test_a_broken_link_lists_every_page_that_holds_it(crawl, crawler, new_site):
    site, other = new_site(), new_site()
    many = [f"/h{number}" for number in range(7)]
    site.route("/", page(*many, "/abroad", "/moved-link", "/shy", "/circle-link"))
    for target in many:
        site.route(target, page("/missing", "/"))
    site.route("/abroad", page("/h0", other.url("/gone"), other.url("/")))
    site.route("/moved-link", page("/moved"))
    site.route("/moved", Reply.redirect("/missing"))
    site.route("/shy", markup(f'<p>{article("shy", 50)}<a rel="nofollow" href="/missing">x</a>'))
    site.route("/circle-link", page("/circle"))
    site.route("/circle", Reply.redirect(other.url("/circle")))
    other.route("/circle", Reply.redirect(site.url("/circle")))
    other.route("/", page("/gone"))
    other.route("/gone", Reply(status=410))
    batch = crawl(site.url(), other.url(), site.url("/bad-seed"))

    facts = facts_of(crawler, batch)
    direct = {(site.url(target), None) for target in [*many, "/shy"]}
    assert holders_by_url(facts) == {
        site.url("/missing"): ("http_404", direct | {(site.url("/moved-link"), site.url("/moved"))}),
        other.url("/gone"): ("http_410", {(site.url("/abroad"), None), (other.url(), None)}),
        site.url("/circle"): ("too_many_redirects", {(site.url("/circle-link"), None)}),
        other.url("/circle"): ("too_many_redirects", set()),
        site.url("/bad-seed"): ("http_404", set()),
    }
    assert [(host.name, host.pages) for host in facts.hosts.items] == [(site.host, 16), (other.host, 3)]
    assert sum(column.total() for column in facts.timeline.columns) == 19
    assert [column["stored"] for column in facts.depths if column["stored"]] == [2, 11]

    short = facts_of(crawler, batch, limit=2).broken
    assert (len(short.items), short.left_out) == (2, 3)
    assert (len(short.items[0].holders.items), short.items[0].holders.left_out) == (2, 7)


def test_mirrors_traps_and_copies_are_listed_for_their_own_batch(crawl, crawler, new_site):
    original, mirror, trapped = new_site(), new_site(), new_site()
    for target in tree(original, 90):
        mirror.route(target, original._routes[target])
    trapped.route("/", page("/cal/1", "/a/b/a/b/a/b/a/b/"))
    trapped.fallback(
        lambda asked: html("Calendar", "No events.", [f"/cal/{int(asked.target[5:]) + n}" for n in (1, 9)])
    )
    trapped.route("/robots.txt", Reply(status=404))
    first = crawl(original.url())
    second = crawl(mirror.url(), trapped.url(), max_pages=400)

    facts = facts_of(crawler, second, limit=1000)
    (found,) = facts.mirrors.items
    assert (found.host, found.origin, found.copies + found.spared) == (mirror.host, original.url(""), 90)
    assert found.spared == second.progress().reasons["skipped"]["mirror"]
    copies = {own.url: [(copy.url, copy.exact) for copy in own.copies.items] for own in facts.duplicates.items}
    assert copies[original.url()] == [(mirror.url(), True)]
    assert sum(own.copies.total for own in facts.duplicates.items) == second.progress().duplicate
    assert {(trap.host, trap.shape) for trap in facts.traps.items} == {(trapped.host, "/cal/N"), (trapped.host, None)}
    assert sum(trap.spared for trap in facts.traps.items) == second.progress().reasons["skipped"]["trap"]

    clean = facts_of(crawler, first)
    assert (clean.mirrors.total, clean.traps.total, clean.duplicates.total, clean.broken.total) == (0, 0, 0, 0)
    assert sum(clean.response_times.counts) == 90


@pytest.fixture
def odd_report(crawl, data, site, tmp_path):
    twin = html(TITLE, article(site.host, 80), ["/it's&amp;gone"])
    site.route("/", page("/one", "/two", "/missing"))
    site.route("/one", twin)
    site.route("/two", twin)
    batch = crawl(site.url(), name=f"<i>{site.host}</i>")
    done = command("report", "--data", data, "--batch", batch.name, "--rows", 1, "-o", tmp_path / "r.html")
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    return tmp_path / "r.html"


def test_the_page_holds_crawled_text_as_text_and_asks_for_nothing(odd_report, site, tmp_path):
    soup = BeautifulSoup(odd_report.read_text(), "html.parser")
    assert not soup.select("script, img, i, iframe, object, [src], [style]")
    assert soup.h1.text == f"Batch <i>{site.host}</i>"
    assert TITLE.replace("\u202e", "\ufffd") in soup.select_one("#duplicates").text
    assert "Left out: 1 more broken URL, of 2 in all." in soup.select_one("#broken").text
    assert all(re.match("#|http://", link["href"]) for link in soup.select("a"))
    assert len(soup.select("svg.chart, svg.strip")) == 4

    chromium = shutil.which("chromium")
    if not (chromium or os.environ.get("CI")):
        pytest.skip("Chromium is not installed")
    site.route("/report", markup(odd_report.read_bytes()))
    site.log.clear()
    offline = f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {site.host}"
    flags = ["--headless", "--no-sandbox", "--no-proxy-server", offline, "--enable-logging=stderr", "--dump-dom"]
    program = [chromium, *flags, f"--user-data-dir={tmp_path / 'profile'}", site.url("/report")]
    shown = subprocess.run(program, capture_output=True, text=True, timeout=120, check=True)
    assert "<title>Crawl report: " in shown.stdout
    assert "Content Security Policy" not in shown.stderr  # so its own style is allowed
    assert site.targets() == ["/report"]


def test_an_empty_corpus_has_a_report_and_mistakes_are_named(by_url, tmp_path):
    assert command("migrate", **by_url).returncode == 0
    soup = report(**by_url)
    assert "No page has been fetched yet." in soup.header.text
    assert [figure.text for figure in soup.select("dd")] == ["0", "0", "0", "0", "0", "–"]
    assert not soup.select("svg")

    unknown = command("report", "--batch", "nothing", "-o", tmp_path / "r.html", **by_url)
    assert (unknown.returncode, "nothing" in unknown.stderr, (tmp_path / "r.html").exists()) == (1, True, False)
