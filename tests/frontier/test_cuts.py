"""Pages that only echo their URLs are cut, and a verdict on one part of a site spares the others."""

import random
import re
import string

import pytest
from frontier.trap_walk import Walk
from pipeline.rig import markup, page

from longline.testweb import html
from longline.testweb.generated import article

FACETS = ["red", "blue", "green", "small", "large", "wool", "linen", "sale", "new", "men", "women", "kids"]
GOODS = [f"{thing} of {stuff}" for thing in ("Scarf", "Shirt", "Coat", "Cap") for stuff in ("silk", "felt", "hemp")]


def number_in(target):
    return int(re.findall(r"\d+", target)[-1])


def counter(pattern, title, sentence, shown=str, spelt=str, read=number_in):
    def answer(target):
        n = read(target)
        links = "".join(
            f'<a href="{pattern.format(spelt(other))}">{title.format(shown(other))}</a> '
            for other in (n + 1, n + 2, n + 7, 3 * n)
        )
        name, text = title.format(shown(n)), sentence.format(shown(n))
        return markup(f"<meta charset=utf-8><title>{name}</title><h1>{name}</h1><p>{text}</p><p>{links}</p>")

    return pattern.format(spelt(1000)), answer


def letters(target):
    chance = random.Random(target)
    name, links = target[4:], ["/go/" + "".join(chance.choices(string.ascii_lowercase, k=8)) for _ in "abc"]
    return html(f"Node {name}", f"You are at {name}.", links)


def facets(joint, spelt="{}"):
    def answer(target):
        chosen = [one for one in FACETS if one in re.split(r"\W|_", target)]
        links = [
            "/shop/" + joint.join(spelt.format(one) for one in sorted([*chosen, other]))
            for other in FACETS
            if other not in chosen
        ]
        goods = random.Random(target).sample(GOODS, 3)
        return html(
            f"Shop: {', '.join(chosen).title()}", "\n\n".join([f"Showing {' and '.join(chosen)}", *goods]), links
        )

    return "/shop/", answer


def slots(target):
    chosen = target.split("/")[2:]
    options = [["any", *FACETS[start : start + 4]] for start in (0, 3, 6, 8)]
    links = ["/shop/" + "/".join([*chosen[:at], one, *chosen[at + 1 :]]) for at in range(4) for one in options[at]]
    return html(
        f"Shop {'-'.join(chosen)}", f"Nothing matches the choice {'+'.join(chosen)}, so try a wider one.", links
    )


ENDLESS = {
    "in a file's name": counter("/page{}.html", "Page {}", "This is page {} of the archive."),
    "with zeros and commas": counter("/n/entry-{}", "Entry {}", "Entry {} is empty.", "{:,}".format, "{:08}".format),
    "in a folder's name": counter("/x/{}/index.htm", "第{}页", "这是第{}页。"),
    "in a query": counter("/view.php?n={}", "Record {}", f"Record {{}}. {article('notes', 80)}"),
    "in hexadecimal": counter("/b/{}", "Block {}", "Block {}.", *["{:x}".format] * 2, lambda t: int(t[3:], 16)),
    "a token of letters": ("/go/aaaaaaaa", letters),
    "facets as folders": facets("/"),
    "facets in one name": facets("_", "f-{}"),
    "facets in slots": ("/shop/any/any/any/any", slots),
}


@pytest.mark.parametrize("kind", ENDLESS)
def test_pages_that_echo_their_urls_are_cut(kind):
    start, answer = ENDLESS[kind]
    assert len(Walk(answer).crawl(start).fetched) <= 150


TEMPLATE = f"<p>{article('terms', 120)}</p>"
REAL = {
    "products": lambda n: f"<title>Product {n}</title>{TEMPLATE}<p>£{n * 37 % 90 + 3}.50</p><p>{FACETS[n % 7]}</p>",
    "pictured": lambda n: f"<title>Product {n}</title>{TEMPLATE * 2}<img src=/{n}.jpg>",
    "issues": lambda n: f"<title>Issue #{n}</title><p>Issue {n} by {FACETS[n % 12]}: {GOODS[n // 12]} tears</p>",
    "chapters": lambda n: f"<title>Chapter {n}</title><h1>Chapter {n}</h1><p>{article(n, 30)}</p>",
}


@pytest.mark.parametrize("pattern", ["/p/{}", "/en/shop/all/item/{}.html", "/view?id={}"])
@pytest.mark.parametrize("kind", REAL)
def test_real_numbered_pages_are_never_cut(kind, pattern):
    def answer(target):
        n = number_in(target)
        links = (f'<a href="{pattern.format(other)}">More</a>' for other in range(n + 1, min(n + 9, 140)))
        return markup(REAL[kind](n) + "".join(links))

    assert len(Walk(answer).crawl(pattern.format(0)).fetched) == 140


def test_towns_that_link_to_each_other_are_no_facets():
    towns = [f"{start}{end}" for start in FACETS for end in ("by", "ton", "ford", "wick", "mouth", "chester", "ham")]

    def answer(target):
        town = target.removeprefix("/jobs/")
        links = [f"/jobs/{other}" for other in towns[towns.index(town) + 1 :][:4]]
        return html(f"Driver in {town}", f"We seek a driver in {town}.", links)

    assert len(Walk(answer).crawl(f"/jobs/{towns[0]}").fetched) == len(towns)


def test_goods_that_only_facets_list_are_all_reached():
    def answer(target):
        if target.startswith("/item/"):
            return page()
        chosen = target.split("/")[2:]
        goods = [f"/item/{'-'.join(chosen)}"] if len(chosen) == 2 else []
        return html(" ".join(chosen), "Our goods.", [f"{target}/{one}" for one in FACETS if one > chosen[-1]] + goods)

    walk = Walk(answer).crawl(*(f"/shop/{one}" for one in FACETS))
    assert sum(target.startswith("/item/") for target in walk.fetched) == 66
    assert len(walk.fetched) < 250


@pytest.mark.parametrize("pattern", ["/n{}.html", "/?n={}"])
def test_what_a_real_page_lists_is_fetched_though_it_only_has_a_number(pattern):
    def answer(target):
        if target == "/":
            return page(*map(pattern.format, range(120)))
        return html(f"Plot {number_in(target)}", f"Plot {number_in(target)} is free.")

    assert len(Walk(answer).crawl("/").fetched) == 121


def test_a_cut_counter_spares_the_other_pages_in_its_folder():
    def answer(target):
        if target == "/about.html":
            return page()
        n = number_in(target)
        links = [f"/page{3 * n + step}.html" for step in (1, 2, 3)] + ["/about.html"] * (n == 50)
        return html(f"Page {n}", f"This is page {n}.", links)

    walk = Walk(answer).crawl("/page0.html")
    assert "/about.html" in walk.fetched
    assert len(walk.fetched) < 100


@pytest.mark.parametrize(
    ("press", "guide"),
    [
        ("/press/{}", "/guide/{}"),
        ("/site/en/a/press/{}/", "/site/en/a/guide/{}/"),
        ("/note{}.html", "/guide{}.html"),
        ("/index.php?view=press&id={}", "/index.php?view=guide&id={}"),
    ],
)
def test_a_parameter_that_is_idle_in_one_part_is_still_tried_in_another(press, guide):
    def with_language(target, code):
        return f"{target}{'&' if '?' in target else '?'}lang={code}"

    notes, guides = ([pattern.format(n) for n in range(count)] for pattern, count in ((press, 60), (guide, 30)))
    site = {}
    for target in notes + guides:
        english = site[target] = site[with_language(target, "en")] = page(
            *(with_language(target, c) for c in ("en", "de"))
        )
        site[with_language(target, "de")] = page() if target in guides else english
    walk = Walk(site.get).crawl(*notes)
    assert len(walk.fetched) < len(notes) + 30
    assert {with_language(target, "de") for target in guides} <= set(walk.crawl(*guides).fetched)


def test_a_parameter_with_endless_values_is_cut_in_every_part():
    targets = [f"/{folder}/{name}" for folder in FACETS[:3] for name in FACETS]
    texts, chance = {target: article(target, 60) for target in targets}, random.Random(1)

    def answer(target):
        links = [f"{other}?via={''.join(chance.sample(FACETS, 3))}" for other in chance.sample(targets, 4)]
        return html("Notes", texts[target.partition("?")[0]], links)

    assert len(Walk(answer).crawl(*targets).fetched) < len(targets) + 100
