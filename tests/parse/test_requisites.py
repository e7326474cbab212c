"""Which URLs a page, a style sheet, a module or a manifest is found to need."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longline.content.requisites.finder import needs_of_page, needs_of_requisite
from longline.core.http.headers import Headers
from longline.core.requisites import Role

HOME = "http://tea.test/"


def of_page(html, *headers):
    needs = needs_of_page(html, HOME, "utf-8", Headers(headers))
    return {url.removeprefix(HOME): str(role) for url, role in needs.items()}


def of_file(body, media_type, role):
    body = body.encode() if isinstance(body, str) else body
    needs = needs_of_requisite(body, HOME + "in/file", Headers([("Content-Type", media_type)]), role)
    return [url.removeprefix(HOME) for url in needs]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<img srcset="a.png, b,c.png 2x ,d.png 100w,e.png">', ["a.png", "b,c.png", "d.png", "e.png"]),
        ('<img srcset="data:image/png;base64,AA,BB 1x, b.png 2x" src="data:,">', ["b.png"]),
        ('<IMG SRC=" a.png?x=1&amp;copy=2#part "><img src=""><img src="#"><use href="#dot"/>', ["a.png?x=1&copy=2"]),
        ("<img src=a.png><base href=/in/><base href=/other/>", ["in/a.png"]),
        ("<!-- <img src=a.png> --><script>'<img src=b.png>'</script><textarea><img src=c.png></textarea>", []),
        ("<template><img src=a.png></template><noscript><img src=b.png></noscript>", ["a.png", "b.png"]),
        ('<img data-lazy-src="a b.png" data-original=/c data-src-retina=d.png>', ["a%20b.png", "c", "d.png"]),
        ('<p data-lazy=true data-bg="#fff" data-image=12 data-background="1.5" data-src="{{ url }}">', []),
        ('<p data-bg="url(a.png)" data-bgset="b.png 100w, c.png 200w">', ["a.png", "b.png", "c.png"]),
        ("<link rel=canonical href=a><link rel=next href=b><link rel=preconnect href=//c.test><a href=d.png>", []),
        ('<link rel=preload as=image imagesrcset="a.png 1x"><link rel=preload as=font href=b>', ["a.png", "b"]),
        ('<iframe src=unused srcdoc="<img src=a.png>"></iframe><iframe src=about:blank></iframe>', ["a.png"]),
        ("<video src=a.mp4><source src=b.webm><track src=c.vtt></video>", ["a.mp4", "b.webm", "c.vtt"]),
        ('<script type=importmap>{"imports": {"a": "/a.js", "b/": "/b/"}}</script>', ["a.js"]),
        ('<script type=module>import a from "./a.js"; import "bare"; import(`./${b}.js`)</script>', ["a.js"]),
    ],
)
def test_pages(html, expected):
    assert list(of_page(html)) == expected


def test_what_shapes_the_page_comes_first_and_a_url_keeps_its_weightiest_role():
    html = "<img src=a.png><link rel=preload href=b.css><script src=c.js></script><link rel=stylesheet href=b.css>"
    found = of_page(html, ("Link", "</d.css>; rel=stylesheet"))
    assert list(found.items()) == [("b.css", "style"), ("d.css", "style"), ("c.js", "script"), ("a.png", "media")]


@pytest.mark.parametrize(
    ("css", "expected"),
    [
        ("@import url(a.css) supports(background: url(no.png)); @IMPORT '/b.css' print;", ["in/a.css", "b.css"]),
        (r"p { background: U\52L(a\).png), url(data:image/png;base64,AA), url(#filter) }", ["in/a).png"]),
        ("@media print { @supports (background: url(no.png)) { p { cursor: url(a.cur), auto } } }", ["in/a.cur"]),
        ("p { background: -webkit-image-set('a.png' 1x type('image/png'), url(b.png) 2x) }", ["in/a.png", "in/b.png"]),
        ("@font-face { src: local('no'), url('a.woff') format('woff') }", ["in/a.woff"]),
        ("p { color: ; } } { broken: url(a b) ; x: url(a.png)", ["in/a.png"]),
        ('@charset "iso-8859-1"; p { x: url(é.png) }'.encode("latin-1"), ["in/%C3%A9.png"]),
        ("{" * 50_000 + "x: url(a.png)", ["in/a.png"]),
    ],
    ids=range(8),
)
def test_style_sheets(css, expected):
    assert of_file(css, "text/css", Role.STYLE) == expected


def test_a_body_is_read_by_its_role():
    assert of_file("p { x: url(a.png) }", "text/plain", Role.STYLE) == ["in/a.png"]
    assert of_file("<img src=a.png>", "text/html", Role.FRAME) == ["in/a.png"]
    assert of_file("<img src=a.png><style>p { x: url(b.png) }</style>", "text/html", Role.STYLE) == []
    assert of_file('export*from"../a.js";import("/b.js")', "text/javascript", Role.MODULE) == ["a.js", "b.js"]
    assert of_file('{"icons": 3}', "application/json", Role.MANIFEST) == []


PIECES = [
    "url(",
    ")",
    "'",
    '"',
    "\\",
    "{",
    "@import",
    "<img ",
    "srcset=",
    "<style>",
    "<base href=",
    ",",
    "//[",
    "\0",
    ">",
]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=20).map("".join))
def test_any_text_gives_only_web_addresses(text):
    for role in Role:
        for url in needs_of_requisite(text.encode(), HOME, Headers([]), role):
            assert url.startswith(("http://", "https://"))
            assert url.isascii()
