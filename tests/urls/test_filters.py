import pytest

from longline.core.errors import UsageError
from longline.core.urls.refusals import BlockList, Refusal, refuse_shape


@pytest.mark.parametrize(
    ("target", "refusal"),
    [
        ("/s?d=" + "x" * 4000, Refusal("too_long", "longer than 2,048 characters")),
        ("/a/Photo.JPG?w=1", Refusal("extension", ".jpg")),
        ("/a.pdf;jsessionid=1.x", Refusal("extension", ".pdf")),
        ("/privacy/" + "www.b.test/policy/" * 3, Refusal("trap", "the path repeats /www.b.test/policy")),
        ("/a/2/c" * 3, Refusal("trap", "the path repeats /a/2/c")),
        ("/img" * 4 + "/a.html", Refusal("trap", "the path repeats /img")),
        ("/a/b/a/c/a/d/a/e/a/f", Refusal("trap", "the path repeats /a")),
        ("/0" * 9, Refusal("trap", "the path repeats /0")),
    ],
)
def test_a_refused_shape_names_its_rule(target, refusal):
    assert refuse_shape(f"http://a.test{target}", 2048) == refusal


@pytest.mark.parametrize(
    "target",
    [
        "/",
        "/img/img/img/a.html",
        "/en/docs/en/docs/",
        "/tiles/0/0/0/0/0/0",
        "/wiki/Node.js",
        "/wiki/File:Tea.jpg",
        "/view?file=a.pdf&p=/a/a/a/a/a/a",
        "/a.pdf/",
        "/pdf",
    ],
)
def test_real_pages_pass(target):
    assert refuse_shape(f"http://a.zip{target}", 2048) is None


LIST = """\ufeff# hosts
ads.test
  *.Wild.test  # and its subdomains
bücher.test.
127.0.0.1 localhost
::1 ip6-localhost ip6-loopback
0.0.0.0\tone.test two.test
||filter.test^
127.0.0.9
2001:db8::1

https://a.test/private/
a.test/*.php$
a.test/café
b.test:8080
*/calendar/*?day=
"""


@pytest.mark.parametrize(
    ("url", "rule"),
    [
        ("http://ads.test/", "ads.test"),
        ("https://x.y.ads.test.:81/z", "ads.test"),
        ("http://x.wild.test/", "wild.test"),
        ("http://xn--bcher-kva.test/", "xn--bcher-kva.test"),
        ("http://two.test/", "two.test"),
        ("http://filter.test/", "filter.test"),
        ("http://127.0.0.9/", "127.0.0.9"),
        ("http://[2001:db8::1]/", "2001:db8::1"),
        ("http://www.a.test/%70rivate/x", "https://a.test/private/"),
        ("http://a.test/x.php/y.php", "a.test/*.php$"),
        ("http://a.test/caf%c3%a9", "a.test/café"),
        ("http://b.test:8080/x", "b.test:8080"),
        ("http://c.test/x/calendar/2024?day=1", "*/calendar/*?day="),
        ("http://roads.test/", None),
        ("http://ads.test.example/", None),
        ("http://localhost/", None),
        ("http://127.0.0.1/", None),
        ("http://a.test/x/private/", None),
        ("http://a.test/x.php?y", None),
        ("http://b.test/x", None),
        ("http://c.test/calendar/2024", None),
    ],
)
def test_the_block_list(url, rule):
    blocked = BlockList.parse(LIST.replace("\n", "\r\n").splitlines(keepends=True))
    assert blocked.refusal(url) == (rule and Refusal("blocked", rule))


@pytest.mark.parametrize(
    "line", ["not a host", "a..test", "ad*.test", "*", "a.test,b.test", "ftp://a.test/", "10.0.0.0/8", "a.test:x"]
)
def test_a_bad_line_is_reported_by_number(line):
    with pytest.raises(UsageError, match="line 3 of the block list"):
        BlockList.parse(["a.test", "", line])


def test_a_long_list_blocks_only_its_hosts():
    blocked = BlockList.parse(f"h{number}.test" for number in range(100_000))
    assert blocked.refusal("http://www.h99999.test/") == Refusal("blocked", "h99999.test")
    assert blocked.refusal("http://h100000.test/") is None
