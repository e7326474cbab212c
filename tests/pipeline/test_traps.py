import random
import uuid
from datetime import date, timedelta

import pytest
from pipeline.rig import fetched, longline, markup, page, paths, rows, verdict

from longline.testweb import Reply, html
from longline.testweb.hazards import trapped_site


def test_a_site_full_of_traps_ends_by_itself_with_every_real_page(crawl, crawler, site):
    trapped = trapped_site(site)
    crawl(site.url())
    assert trapped.missed() == set()
    assert max(trapped.waste().values()) <= 150
    cut = [crawler.why(site.url(f"/cal/2030/{month:02}/28")) for month in range(1, 13)]
    assert any(found.reason == "trap" and found.rule.startswith("/cal/N/") for found in cut)


def test_session_ids_do_not_make_new_urls(crawl, site):
    def answer(_):
        token = uuid.uuid4().hex
        return page(f"/p;jsessionid={token}.node_2?id=7", f"/f.php?sid={token}", "/story?sid=12")

    site.route("/robots.txt", Reply(status=404))
    site.fallback(answer)
    crawl(site.url())
    assert [target[:3] for target in fetched(site)] == ["/", "/p;", "/f.", "/st"]


def number_in(request):
    return int("".join(filter(str.isdigit, request.target)) or 0)


def facets(request):
    joint = "&" if "?" in request.target else "?"
    names = [name for name in "abcdefghijklmnop" if f"{name}=" not in request.target]
    return html(f"Shop {request.target}", "Nothing matches.", [f"{request.target}{joint}{name}=on" for name in names])


def month_by_query(request):
    year, month = int(request.target[5:9]), int(request.target[12:])
    return html(f"Termine {month}/{year}", "Keine Termine.", [f"/t?y={year + month // 12}&m={month % 12 + 1}"])


ENDLESS = {
    "/shop": facets,
    "/blog/page/1/": lambda r: html(f"Blog, page {number_in(r)}", "Nothing.", [f"/blog/page/{number_in(r) + 1}/"]),
    "/?offset=0": lambda r: html("All", f"Showing {(n := number_in(r)) + 1} to {n + 20}", [f"/?offset={n + 20}"]),
    "/w?rev=1": lambda r: html("Wiki", f"Made in 0.{number_in(r):04} seconds", [f"/w?rev={number_in(r) + 1}"]),
    "/go?k=0": lambda r: (
        Reply.redirect(f"/view?v={uuid.uuid4().hex}")
        if "/go" in r.target
        else html("V", "Same.", [f"/go?k={uuid.uuid4().hex}" for _ in "ab"])
    ),
    "/t?y=2030&m=1": month_by_query,
    "/list?page=1": lambda r: html(f"Page {number_in(r)}", "No results.", [f"/list?page={number_in(r) + 1}"]),
    "/s/0/home": lambda r: html("Home", "Welcome.", [f"/s/{uuid.uuid4().hex}/{name}" for name in ("home", "about")]),
    "/?r=1": lambda r: html("Home", "Welcome.", [f"/?r={number_in(r) * 3 + step}" for step in range(3)]),
}


@pytest.mark.parametrize("start", ENDLESS)
def test_other_traps_end_too(crawl, site, start):
    site.route("/robots.txt", Reply(status=404))
    site.fallback(ENDLESS[start])
    crawl(site.url(start), max_pages=400)
    # The shop has 137 pages with up to two of its 16 facets. How many with three are fetched before the verdicts on
    # those are in, or as probes, depends on timing and on the port.
    assert len(fetched(site)) <= (200 if start == "/shop" else 150)


def test_facets_end_on_a_mirror_whose_pages_between_them_are_skipped(crawl, new_site):
    original, mirror = new_site(), new_site()
    for site in (original, mirror):
        site.route("/robots.txt", Reply(status=404))
        site.fallback(facets)
        crawl(site.url("/store"), max_pages=400)
    assert len(fetched(mirror)) <= 200


REAL = {
    "a chain of tiny pages": lambda n: html(f"Page {n}", "", [f"/{n + 1}"]),
    "a gallery": lambda n: markup(f"<title>Photo</title><img src=/{n}.jpg><a href=/{n + 1}>Next</a>"),
    "a comic": lambda n: markup(
        f"<title>Comic</title><p>{'A strip about tea. ' * 20}<img src=/s{n}.png></p><a href=/{n + 1}>Next</a>"
    ),
    "items by id": lambda n: html("Shop", f"Item {n}", [f"/?id={n + 1}"]),
}


@pytest.mark.parametrize("kind", REAL)
def test_long_runs_of_thin_but_real_pages_survive(crawl, site, kind):
    site.route("/robots.txt", Reply(status=404))
    site.fallback(lambda request: REAL[kind](n) if (n := number_in(request)) < 45 else Reply(status=404))
    progress = crawl(site.url()).progress()
    assert (progress.stored + progress.duplicate * (kind == "a comic"), progress.skipped) == (45, 0)


def test_daily_figures_are_no_calendar(crawl, site):
    days = [date(2026, 1, 1) + timedelta(days=number) for number in range(45)]
    for day in days:
        draw = " ".join(map(str, random.Random(str(day)).sample(range(1, 50), 6)))
        site.route(f"/draw/{day}", html(f"Draw of {day}", draw, [f"/draw/{day + timedelta(days=1)}"]))
    assert crawl(site.url(f"/draw/{days[0]}")).progress().stored == 45


def test_long_pagination_survives_on_its_links_alone(crawl, site):
    for number in range(60):
        site.route(f"/?page={number}", markup(f"<a href=/a/{number}>More</a><a href=?page={number + 1}>Next</a>"))
        site.route(f"/a/{number}", page())
    assert sum(path.startswith("/a/") for path in paths(crawl(site.url("/?page=0")), site)) == 60


def test_copies_do_not_cost_the_real_pages_of_their_shape(crawl, site):
    copy = page()
    site.route("/", page(*(f"/p/{number}" for number in range(80))))
    for number in range(80):
        site.route(f"/p/{number}", copy if number < 60 else page())
    assert crawl(site.url()).progress().stored == 22


def test_a_lifted_cut_brings_the_urls_back(crawl, crawler, site, data):
    for number in range(50):
        site.route(f"/p/{number}", markup(f"<p>Closed</p><a href={number + 1}>Next</a>"))
    site.route("/p/50", page())
    batch = crawl(site.url("/p/0"))
    assert verdict(crawler, site.url("/p/50")) == ("unknown", None)
    assert [t["shape"] for t in rows("traps", "--json", "--data", data) if t["host"] == site.host] == ["/p/N"]
    assert longline("traps", "lift", site.host, "/x", "--data", data).returncode == 1
    assert longline("traps", "lift", site.host, "/p/N", "--data", data).stdout == "1 URL queued again\n"
    assert batch.wait(60)
    assert verdict(crawler, site.url("/p/50")) == ("stored", None)
