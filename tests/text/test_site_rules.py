import pytest

from longline import UsageError
from longline.content.html.fallback import parse_with_soup
from longline.content.html.page import ParseOptions, parse_page
from longline.content.markdown.page_markdown import markdown_of
from longline.content.structured_data import declared_in
from longline.core.http.headers import Headers
from longline.core.settings.recipe import recipe_for
from longline.core.settings.site_rules import SiteRules
from longline.pipeline.frontier.host_controls import given_change
from longline.state.settings.sources import local_layers

URL = "http://shop.test/tea"
PAGE = """<title>Sencha</title><nav><a href="/">Home</a> <a href="/all">All teas</a> <a href="/cart">Cart</a></nav>
<main><h1>Sencha</h1><p>Steamed green tea from the first harvest, with a grassy taste.
<span class="ad">Buy now!</span></p>
<p>Brew it at seventy degrees for one minute, and use the same leaves again.</p><img src="/sencha.jpg" alt=""></main>
<footer><span class="price">9.50 <b>EUR</b></span><i class="tag">green</i><i class="tag">Japan</i></footer>"""


def read(parser=parse_page, **rules):
    return parser(PAGE.encode(), URL, Headers([]), ParseOptions(rules=SiteRules(**rules)))


@pytest.mark.parametrize("parser", [parse_page, parse_with_soup])
def test_content_is_all_the_text_in_the_pages_order_and_links_are_still_found(parser):
    page = read(parser, content=(".tag", "footer .price", ".price b"))
    assert (page.content.text, page.content.unmatched) == ("9.50 EUR\n\ngreen\n\nJapan", ())
    assert list(page.links.values()) == ["http://shop.test/", "http://shop.test/all", "http://shop.test/cart"]
    assert "grassy" in page.content.page_text


def test_drop_works_within_content_and_markdown_follows():
    rules = {"content": ("main",), "drop": (".ad", "main p:nth-of-type(2)")}
    assert read(**rules).content.text == "Sencha\n\nSteamed green tea from the first harvest, with a grassy taste."
    markdown = markdown_of(PAGE, URL, rules=SiteRules(**rules))
    assert markdown.startswith("# Sencha\n\nSteamed") and not any(word in markdown for word in ("Buy", "Brew", "Home"))


@pytest.mark.parametrize("selector", ["#missing", "img", "title"])
def test_content_that_finds_no_text_falls_back_and_says_so(selector):
    content = read(content=(selector,)).content
    assert (content.text, content.unmatched) == (read().content.text, (f"--content {selector}",))


@pytest.mark.parametrize("inside", ["<script>start()</script>", "<style>p {}</style><img>", '<p class="ad">Buy</p>'])
def test_content_that_would_empty_a_page_falls_back(inside):
    options = ParseOptions(rules=SiteRules(("#app",), (".ad",)))
    content = parse_page(f'{PAGE}<div id="app">{inside}</div>', URL, Headers([]), options).content
    assert "grassy" in content.text and content.unmatched == ("--content #app",)


def test_chosen_code_keeps_its_lines():
    page = parse_page("<pre><code>a\n    b</code></pre>", URL, Headers([]), ParseOptions(rules=SiteRules(("code",))))
    assert page.content.text == "a\n    b"


def test_half_an_emoji_in_json_ld_can_be_exported():
    assert declared_in(r'<script type="application/ld+json">{"a": "x\ud83d"}</script>', URL).json_ld == [{"a": "x?"}]


def test_fields_are_read_before_anything_is_dropped():
    fields = {"price": ".price", "tags": ".tag", "picture": "main img@SRC", "mail": "a[href='a@b']"}
    content = read(drop=("footer", "img", "aside"), fields=fields).content
    assert content.fields == {"price": "9.50 EUR", "tags": ["green", "Japan"], "picture": "/sencha.jpg"}
    assert content.unmatched == ("--drop aside", "--field mail=a[href='a@b']")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"content": "main >"}, "invalid CSS selector"),
        ({"drop": ["p", "a["]}, "invalid CSS selector"),
        ({"fields": {"price": "::x@href"}}, "invalid CSS selector"),
        ({"fields": {"a b": "p"}}, "a field's name"),
        ({"content": [3]}, "as text"),
    ],
)
def test_a_bad_rule_is_refused_at_once(given, cause):
    with pytest.raises(UsageError, match=cause):
        given_change("shop.test", None, None, None, **{"content": None, "drop": None, "fields": None} | given)


def settings_from(toml, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "longline.toml").write_text(toml)
    return local_layers().settings


def test_the_nearest_pattern_of_the_file_wins_and_drops_add_up(tmp_path, monkeypatch):
    toml = """[hosts."*.shop.test"]\ncontent = "body"\ndrop = ".ad"\nfields = {price = ".old", tags = ".tag"}
    [hosts."www.shop.test"]\ncontent = ["main"]\ndrop = [".share"]\nfields.price = ".price"
    """
    settings = settings_from(toml, tmp_path, monkeypatch)
    rules = SiteRules(("main",), (".ad", ".share"), {"price": ".price", "tags": ".tag"})
    assert (recipe_for(settings, "www.shop.test").rules, recipe_for(settings, "a.test").rules) == (rules, SiteRules())


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ('[hosts.shop.test]\ncontent = "main"', "needs quotes"),
        ('[hosts."shop.test"]\ncontents = "main"', "no 'contents'"),
        ('[hosts."shop.test"]\ncontent = "main >"', "invalid CSS selector"),
        ('[hosts."https://shop.test/"]\ncontent = "main"', "without a scheme"),
    ],
)
def test_a_bad_file_names_the_cause(toml, cause, tmp_path, monkeypatch):
    with pytest.raises(UsageError, match=cause):
        settings_from(toml, tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("head", "author"),
    [
        ('<meta name="author" content="The tea desk">', "The tea desk"),
        ('<script type="application/ld+json">{"author": [{"name": "Desk A"}, "Desk B"]}</script>', "Desk A, Desk B"),
        (
            '<script type="application/ld+json">{"@graph": [{"author": {"@id": "#d"}}, {"@id": "#d", "name": "Desk"}]}'
            "</script>",
            "Desk",
        ),
        ('<script type="application/ld+json">[7, {"author": 7}, {"author"</script>', None),
    ],
)
def test_the_author_is_read_however_it_is_declared(head, author):
    assert declared_in(head + PAGE, URL).author == author
