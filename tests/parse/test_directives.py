import pytest

from longline.content.html.directives import Refresh, RobotRules, header_links, read_refresh, robot_rules


@pytest.mark.parametrize(
    ("name", "content", "noindex", "nofollow"),
    [
        ("robots", "NOINDEX,follow", "meta robots: noindex", False),
        ("robots", "index nofollow", None, True),
        ("robots", "none", "meta robots: none", True),
        ("robots", "max-image-preview: none, noimageindex", None, False),
        ("longline", "noindex; nofollow", "meta longline: noindex", True),
        ("otherbot", "none", None, False),
        ("description", "none of it is noindex", None, False),
    ],
)
def test_meta_rules(name, content, noindex, nofollow):
    expected = RobotRules(noindex, nofollow, "noimageindex" in content)
    assert robot_rules([("robots", "all"), (name, content)], [], "Longline") == expected


@pytest.mark.parametrize(
    ("values", "noindex", "nofollow"),
    [
        (["noindex"], "X-Robots-Tag: noindex", False),
        (["otherbot: noindex, nofollow"], None, False),
        (["otherbot: noindex", "nofollow"], None, True),
        (["otherbot: nofollow, LongLine: noindex"], "X-Robots-Tag: noindex", False),
        (["longline-news: none"], None, False),
        (["max-snippet: 20, max-image-preview:none, nofollow"], None, True),
        (["unavailable_after: Friday, 25-Jun-10 15:00:00 PST, noindex"], "X-Robots-Tag: noindex", False),
    ],
)
def test_header_rules_bind_only_the_robot_they_name(values, noindex, nofollow):
    assert robot_rules([], values, "longline") == RobotRules(noindex, nofollow)


@pytest.mark.parametrize(
    ("value", "refresh"),
    [
        ("0;URL='b.html'", Refresh(0, "b.html")),
        (' 2.5 , url = "b;c" junk', Refresh(2, "b;c")),
        ("0; b.html?x='1'", Refresh(0, "b.html?x='1'")),
        (".5 urlish.html", Refresh(0, "urlish.html")),
        ("9" * 5000 + ";url=b", Refresh(float("inf"), "b")),
        ("300", None),
        ("0; url=", None),
        ("url=b.html", None),
        ("-1; url=b", None),
        ("0x; url=b", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refresh_values(value, refresh):
    assert read_refresh(value) == refresh


def test_link_headers():
    values = ['</a,b>; title="x, <y>; rel=z"; REL="next prev", </f>;rel=alternate;type=text/html', '</o>; anchor="/p"']
    assert list(header_links(values)) == [("/a,b", "next prev", ""), ("/f", "alternate", "text/html")]
