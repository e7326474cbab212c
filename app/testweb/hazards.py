"""Webs that waste a crawler's fetches: traps, a link farm, and a topic among other subjects."""

import calendar
import random
import re
from dataclasses import dataclass
from html import escape
from urllib.parse import parse_qsl, urlsplit

from longline.testweb.messages import HTML_TYPE, Reply, Request, html
from longline.testweb.prose import article, headline
from longline.testweb.site import NOT_FOUND, Site
from longline.testweb.web import TestWeb

_NO_PAGES = ("/robots.txt", "/sitemap.xml")
_TRAP_PATHS = {"calendar": "/cal/", "facets": "/list", "tokens": "/forum/", "loop": "/privacy/"}
_FACETS = 12
_LIST_PAGES = 10
_TOKEN = re.compile(r"\?visit=\w+$")


@dataclass(frozen=True)
class TrappedSite:
    site: Site
    real: set[str]  # targets, without any token

    def missed(self) -> set[str]:
        return self.real - {_TOKEN.sub("", target) for target in self.site.targets()}

    def waste(self) -> dict[str, int]:
        """Fetches that brought no real page for the first time, by trap."""
        counts, seen = dict.fromkeys(_TRAP_PATHS, 0), set()
        for target in self.site.targets():
            page = _TOKEN.sub("", target)
            for trap, start in _TRAP_PATHS.items():
                counts[trap] += page.startswith(start) and (page not in self.real or page in seen)
            seen.add(page)
        return counts


def trapped_site(site: Site, threads: int = 60) -> TrappedSite:
    """Real pages beside an endless calendar, facets, a forum with a new token in each link, and a relative loop."""
    chance = random.Random(1)
    stories = [f"/story/{number}" for number in range(20 + 5 * _LIST_PAGES)]
    for target in (*stories, "/img/img/img/a.html"):
        site.route(target, _story(target))
    entrances = ["/cal/2030/01", "/list", "/forum/0", "/privacy/", "/img/img/img/a.html"]
    site.route("/", html("Home", article("home", 80), entrances + stories[:20]))

    def answer(request: Request) -> Reply:
        path, query = urlsplit(request.target).path, dict(parse_qsl(urlsplit(request.target).query))
        if month := re.fullmatch(r"/cal/(\d+)/(\d+)(/\d+)?", path):
            return _calendar(int(month[1]), int(month[2]), month[3])
        if path == "/list":
            return _list_page(request.target, query, stories[20:])
        if thread := re.fullmatch(r"/forum/(\d+)", path):
            token, number = f"{chance.getrandbits(64):016x}", int(thread[1])
            others = {0, (number + 1) % threads, (number * 2) % threads, (number * 7 + 3) % threads}
            return _story(path, [f"/forum/{other}?visit={token}" for other in sorted(others)])
        if path.startswith("/privacy/"):
            return html("Privacy", article("privacy", 80), ["www.b.test/policy/", "terms/"])
        return NOT_FOUND

    site.fallback(answer)
    lists = [f"/list?page={number}" for number in range(2, _LIST_PAGES + 1)]
    return TrappedSite(site, {"/", *entrances, *stories, *lists, *(f"/forum/{number}" for number in range(threads))})


def _story(seed: str, links: list[str] | None = None) -> Reply:
    return html(headline(seed), article(seed, 120), links or ["/"])


def _calendar(year: int, month: int, day: str | None) -> Reply:
    name = f"{calendar.month_name[month]} {year}"
    if day:
        return html(f"{day[1:]} {name}", "No events on this day.", [f"/cal/{year}/{month:02}"])
    neighbours = [divmod(year * 12 + month - 1 + step, 12) for step in (-1, 1)]
    links = [f"/cal/{y}/{m + 1:02}" for y, m in neighbours] + [f"/cal/{year}/{month:02}/{d:02}" for d in range(1, 29)]
    return html(name, f"Events in {name}\n\nNo events.", links)


def _list_page(target: str, query: dict[str, str], stories: list[str]) -> Reply:
    page, chosen = int(query.get("page", 1)), [value for name, value in query.items() if name != "page"]
    joint = "&" if query else "?"
    facets = [f"{target}{joint}f[{len(chosen)}]=topic:{k}" for k in range(_FACETS) if f"topic:{k}" not in chosen]
    shown = random.Random(target).sample(stories[:5], 3) if chosen else stories[5 * page - 5 : 5 * page]
    following = [f"/list?page={page + 1}"] if page < _LIST_PAGES and not chosen else []
    title = " ".join([f"Stories, page {page}", *chosen])
    return html(title, "\n\n".join(map(headline, shown)), shown + following + facets)


@dataclass(frozen=True)
class FarmedWeb:
    seeds: list[str]
    good: list[Site]
    farm: list[Site]
    good_pages: int

    def farm_share(self) -> float:
        """Of the fetches up to the last good one."""
        good, farm = (
            [e.started for s in own for e in s.log if e.target not in _NO_PAGES] for own in (self.good, self.farm)
        )
        early = sum(started < max(good) for started in farm)
        return early / (early + len(good))


def farmed_web(good: list[Site], farm: list[Site], pages: int, seeds: int) -> FarmedWeb:
    """Good sites of which every tenth page links to another, and one page to a farm of endless fresh text."""
    for index, site in enumerate(good):
        for number in range(pages):
            links = [f"/p/{child}" for child in range(4 * number + 1, min(4 * number + 5, pages))]
            if number % 10 == 0:
                links.append(good[(index + 1 + number // 10) % len(good)].url("/p/0"))
            if (index, number) == (0, 1):
                links.append(farm[0].url("/"))
            site.route(f"/p/{number}", _story(f"good {index}/{number}", links or ["/p/0"]))

    def spam(request: Request) -> Reply:
        seed = f"{request.headers['Host']}{request.target}"
        chance = random.Random(seed)
        return _story(seed, [chance.choice(farm).url(f"/buy/{chance.randrange(10**8)}") for _ in range(30)])

    for site in farm:
        for target in _NO_PAGES:
            site.route(target, NOT_FOUND)
        site.fallback(spam)
    return FarmedWeb([site.url("/p/0") for site in good[:seeds]], good, farm, len(good) * pages)


@dataclass(frozen=True)
class TopicalWeb:
    seeds: list[str]
    sites: list[Site]
    topic: str = "volcano lava eruption"

    def harvest(self, first: int) -> float:
        """The share of the first fetches that were on the topic."""
        log = sorted((e.started, e.target) for site in self.sites for e in site.log if e.target not in _NO_PAGES)
        return sum(_is_on_topic(int(target[3:])) for _, target in log[:first]) / min(first, len(log))


def topical_web(web: TestWeb, hosts: int = 10, pages: int = 10_000) -> TopicalWeb:
    """A tenth of the pages are on the topic, and none of the seeds. URLs tell nothing.

    A page on the topic has 3 of its 10 links to others that are; elsewhere it is 1 link in 13. Half of the links to
    such pages name the topic, and so does 1 in 50 of the rest.
    """
    sites = [web.site() for _ in range(hosts)]
    made = TopicalWeb([site.url(f"/n/{index * 10 + 1}") for index, site in enumerate(sites)], sites)
    words = made.topic.split()

    def answer(request: Request) -> Reply:
        number = int(request.target[3:])
        chance, text = random.Random(number), article(f"topical {number}", 200).split(" ")
        for _ in range(6 if _is_on_topic(number) else chance.random() < 0.1):
            text.insert(chance.randrange(len(text)), chance.choice(words))
        links = []
        for _ in range(10):
            on_topic = chance.random() < (0.3 if _is_on_topic(number) else 0.078)
            other = chance.randrange(pages // 10) * 10 + (0 if on_topic else chance.randrange(1, 10))
            word = chance.choice(words) if chance.random() < (0.5 if on_topic else 0.02) else ""
            url = sites[other // 10 % hosts].url(f"/n/{other}")
            links.append(f'<li><a href="{url}">{escape(headline(other))} {word}</a>')
        page = f"<title>{escape(headline(number))}</title><p>{' '.join(text)}</p><nav><ul>{''.join(links)}</ul></nav>"
        return Reply(page.encode(), headers=[HTML_TYPE])

    for site in sites:
        for target in _NO_PAGES:
            site.route(target, NOT_FOUND)
        site.fallback(answer)
    return made


def _is_on_topic(number: int) -> bool:
    return number % 10 == 0
