"""What a page has besides prose stays in its text, and keeps it from folding into another."""

import pytest
from text.pages import page, paragraphs, prose, read
from text.test_fingerprint import similarity
from text.test_page_kinds import assert_kept, each

WRAPPERS = ["<main>{}</main>", "<div>{}</div>", "{}"]
CARDS = [
    '<li class="product post-{n}"><a href="/{n}"><h2>{}</h2><span>${n}.99</span></a><a href="/c">Add to cart</a></li>',
    '<div class="card"><a href="/{n}">{}</a><span>{n},50 €</span></div>',
]
BODY = f"<div>{paragraphs(prose(n, 60) for n in range(4))}</div>"


def things(seed, count=24):
    return [prose((seed, n), 5) for n in range(count)]


def category(wrapper, entries, length, entries_first=False):
    parts = [f'<div class="description"><p>{prose("about", length)}</p></div>', f"<div>{entries}</div>"]
    return wrapper.format("<h1>Shoes</h1>" + "".join(parts[:: -1 if entries_first else 1]))


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("card", CARDS)
@pytest.mark.parametrize("length", [50, 180, 2000])
@pytest.mark.parametrize("count", [4, 24])
@pytest.mark.parametrize("entries_first", [False, True])
def test_a_category_keeps_its_products_and_its_pages(wrapper, card, length, count, entries_first):
    one, two = (category(wrapper, each(card, things(seed, count)), length, entries_first) for seed in (1, 2))
    assert_kept(one, [prose("about", length), *things(1, count)])
    assert not similarity(page(one), page(two))
    assert similarity(page(one), page(one).replace("Menu", "Go")) == 1


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_listing_without_prices_keeps_its_entries_under_a_long_introduction(wrapper):
    assert_kept(category(wrapper, each('<div><a href="/{n}">{}</a></div>', things(1)), 240), things(1))


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("name", ["class=gallery", "class=search-results", "class=related", "hidden", "class=comments"])
def test_what_the_extractor_drops_keeps_pages_apart_beside_a_long_sidebar(wrapper, name):
    sidebar = f"<aside>{each('<div><p>{}</p></div>', (prose(n, 50) for n in range(20)))}</aside>"
    lists = (f"<div {name}>{each('<p><a href=/{n}>{}</a></p>', things(seed))}</div>" for seed in (1, 2))
    assert not similarity(*(page(wrapper.format(f"<h1>Shoes</h1>{BODY}{own}") + sidebar) for own in lists))


@pytest.mark.parametrize("name", ["search-results", "gallery", "ads"])
def test_goods_are_kept_under_a_doubtful_name(name):
    cards = each(CARDS[1].replace("card", name.removesuffix("s")), things(1))
    assert_kept(f"<main><h1>Bikes</h1>{BODY}<div class={name}>{cards}</div></main>", things(1))


def test_links_dropped_under_a_whole_article_keep_pages_apart():
    lists = (each('<p><a href="/{n}">{}</a></p>', things(seed, 10)) for seed in (1, 2))
    assert not similarity(*(page(category("<article>{}</article>", links, 2000)) for links in lists))


def test_tables_with_other_figures_stay_apart():
    tables = (each("<tr><td>Rate {n}<td>{}", (f"{day}.{n}7" for n in range(8))) for day in (1, 2))
    assert not similarity(*(page(f"<main><h1>Rates</h1>{BODY * 3}<table>{rows}</table></main>") for rows in tables))


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("heading", ["<h1>Acme Shop</h1>", "<h1>Products</h1>", ""])
def test_a_subheading_names_a_product_under_a_generic_title(wrapper, heading):
    shipping = f"<div class=shipping><h3>Shipping</h3><p>{prose('shipping', 240)}</p></div>"
    kettle, toaster = (
        page(wrapper.format(f"{heading}<h2>{name}</h2><p>{prose(name, 12)}</p><p>$19</p>{shipping}"), "Acme Shop")
        for name in ("Kettle", "Toaster")
    )
    assert "Kettle" in read(kettle).text
    assert not similarity(kettle, toaster)
    assert similarity(kettle, kettle.replace("Menu", "Go")) == 1


@pytest.mark.parametrize(
    ("title", "one", "other"),
    [
        ("Products", "<h2>Red steel kettle</h2>", "<h2>Blue steel kettle</h2>"),
        ("Products | Acme", "<h2>Red steel kettle</h2><p>$19</p>", "<h2>Blue steel kettle</h2><p>$19</p>"),
        ("Products | Acme", "<h2>Kettle</h2>", "<h2>Toaster</h2>"),
    ],
)
def test_subheadings_that_differ_keep_pages_apart(title, one, other):
    assert not similarity(*(page(f"<main><h1>Products</h1>{name}{BODY}</main>", title) for name in (one, other)))


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("length", [5, 48])
@pytest.mark.parametrize(
    "item",
    [
        '<div class="faq-item"><h3>Topic {n}</h3><div style="display:none"><p>{}</p></div></div>',
        '<div><h2><button>Topic {n}</button></h2><div class="accordion-collapse collapse"><p>{}</p></div></div>',
        '<button class="accordion">Topic {n}</button><div class="accordion-body hidden">{}</div>',
        '<div><button aria-expanded="false">Topic {n}?</button><p hidden>{}</p></div>',
        "<dl><dt>Topic {n}</dt><dd hidden>{}</dd></dl>",
        "<details><summary>Topic {n}</summary>{}</details>",
    ],
)
def test_questions_and_their_folded_answers_are_kept(wrapper, length, item):
    answers = [prose(n, length) for n in range(6)]
    assert_kept(wrapper.format(f"<h1>Help</h1>{each(item, answers)}"), [*answers, *(f"Topic {n}" for n in range(6))])


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("name", ["menu", "food-menu", "dishes"])
@pytest.mark.parametrize("length", [36, 300])
def test_a_restaurant_keeps_its_menu(wrapper, name, length):
    dishes = each('<div class="menu-item"><h3 class="menu-item-title">Dish {n}</h3><p>{}</p>$12</div>', things(1))
    body = f'<h1>Dinner</h1><p>{prose(1, length)}</p><div class="{name}">{dishes}</div>'
    assert_kept(wrapper.format(body), [*things(1), "Dish 0", "Dish 23", "$12"])


@pytest.mark.parametrize("price", ["<p>$19</p>", "<div>19,90 €</div>", '<p class="price">19.90</p>'])
@pytest.mark.parametrize(
    "layout", ["<div><h1>Kettle</h1>{0}</div>{1}", "<div>{0}<h1>Kettle</h1></div>{1}", "<h1>Kettle</h1>{1}{0}"]
)
def test_a_product_keeps_its_price(price, layout):
    assert_kept(f"<main>{layout.format(price, BODY)}</main>", ["19"], "Kettle")


@pytest.mark.parametrize("wrapper", ["<main>{}</main>", "<article>{}</article>"])
@pytest.mark.parametrize("tag", ["aside", "div"])
@pytest.mark.parametrize("layout", ["{0}{1}", "{1}{0}"])
def test_a_recipe_keeps_its_ingredients(wrapper, tag, layout):
    ingredients = f"<{tag}><h2>Ingredients</h2><ul><li>2 onions<li>1 l stock</ul></{tag}>"
    body = f"<h1>Soup</h1>{layout.format(ingredients, BODY)}"
    assert_kept(wrapper.format(body), ["Ingredients", "2 onions\n1 l stock"])


@pytest.mark.parametrize(
    "noise",
    [
        '<ul class="menu"><li class="menu-item"><a href="/">Noise</a><li class="menu-item">Here</ul>',
        '<aside><h2>Popular</h2><ul><li><a href="/">Noise one</a><li><a href="/">Noise two</a></ul></aside>',
        '<h2>Offers</h2><div class="newsletter" hidden>Noise</div>',
        "<div><button>Noise</button></div>",
    ],
)
def test_the_sites_own_menus_still_go(noise):
    assert "Noise" not in read(page(f"<main><h1>News</h1>{BODY}{noise}</main>")).text
