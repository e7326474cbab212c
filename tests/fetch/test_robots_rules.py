import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longline.net.robots_txt import MAX_ROBOTS_BYTES, RobotsRules

ALL = b"User-agent: *\n"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def refused(body, *paths):
    rules = RobotsRules.parse(body, "NewBot")
    return [path for path in paths if rules.refusal("http://a.test" + path)]


@pytest.mark.parametrize(
    ("body", "closed", "open_"),
    [
        (b"\xef\xbb\xbf" + ALL + b"Disallow: /\n", ["/", "/a", "", "?q"], ["/robots.txt"]),
        ("User-agent: *\r\nDisallow: /é".encode("utf-16"), ["/%C3%A9"], ["/"]),
        (ALL + b"Disallow: /*?\nDisallow: /?\nDisallow: //\n", ["/page?s=1", "/page?", "//x"], ["/", "/page", "/a#?"]),
        (
            b"User-agent: bot\nDisallow: /\n\nUSER-AGENT: newbot\nDisallow: /a\n\nuser-agent: NEWBOT\nDisallow: /b\n",
            ["/a", "/b"],
            ["/c"],
        ),
        (b"User-agent: newbot-news\nUser-agent: newbot2\nUser-agent: *bot\nDisallow: /", [], ["/"]),
        (b"User-agent: other, NewBot/2.1 (x)\rDisallow: /a", ["/a"], ["/"]),
        (ALL + b"Disallow: /\nUser-agent: newbot\nDisallow:", [], ["/"]),
        (ALL + b"Disallow: /\nUser-agent: newbot", [], ["/"]),
        (ALL + b"Disallow:\nUser-agent: other\nDisallow: /", [], ["/"]),
        (b"Disallow: /a\n" + ALL + b"Sitemap: /s\nCrawl-delay: 1\n\nUser-agent: other\nDisallow: /b", ["/b"], ["/a"]),
        (b"<!doctype html><title>Home</title>\n<p>Disallow: /", [], ["/"]),
        (b" user agent : * # all\n\tDissallow /a # why\nDisallowed: /b", ["/a"], ["/b"]),
        (
            ALL + b"Disallow: /a\nAllow: /a/b\nDisallow: /a/b/c\nAllow: /t\nDisallow: /t",
            ["/a", "/a/b/c"],
            ["/a/b", "/t"],
        ),
        (ALL + b"Disallow: /*.php$\nDisallow: /a$b", ["/x.php", "/x.php.php", "/a$b", "/a%24b"], ["/x.php?", "/a"]),
        (ALL + "Disallow: /ツ".encode(), ["/%e3%83%84"], ["/"]),
        (ALL + b"Disallow: /caf\xe9\nDisallow: /a b|", ["/caf%E9", "/a%20b|", "/a%20b%7C"], ["/caf%C3%A9"]),
        (ALL + b"Disallow: /%62az\nDisallow: /a%2fb", ["/baz", "/b%61z", "/a%2Fb"], ["/a/b", "/Baz"]),
        (ALL + b"Disallow: /Special:\nDisallow: /*%3D", ["/Special%3aAll", "/a=b"], ["/Special"]),
        (ALL + b"Disallow: /a-%2A.html", ["/a-*.html"], ["/a-b.html"]),
        (ALL + b"Disallow: /go?u=https://b\nDisallow: /*/x", ["/go?u=https%3A%2F%2Fb"], ["/go?u=%2Fx"]),
    ],
    ids=range(20),
)
def test_rules(body, closed, open_):
    assert refused(body, *closed, *open_) == closed


def test_the_refusal_quotes_the_rule_as_plain_text():
    rules = RobotsRules.parse(ALL + b"Disallow: /\ndisallow:/a* # why\nDisallow: /b\x1b\xff", "newbot")
    assert rules.refusal("http://a.test/ab") == "Disallow: /a*"
    assert rules.refusal("http://a.test/b%1B%FF") == "Disallow: /b\ufffd"
    assert RobotsRules().refusal("http://a.test/") is None


@pytest.mark.parametrize(
    ("body", "delay"),
    [
        (ALL + b"Crawl-delay: 2.5", 2.5),
        (ALL + b"Disallow: /a\nCrawl-Delay: 0,2 s", 0.2),
        (ALL + b"Crawl-delay: 3\n" + ALL + b"Crawl-delay: 1", 3),
        (ALL + b"Crawl-delay: 1\n\nUser-agent: other\nCrawl-delay: 100", 1),
        (ALL + b"User-agent: other\nCrawl-delay: 4", 4),
        (ALL + b"Crawl-delay: 9\nUser-agent: newbot\nCrawl-delay: 2", 2),
        (ALL + b"Crawl-delay: 9\nDisallow: /a\nUser-agent: newbot\nDisallow: /b", None),
        *[(ALL + b"Crawl-delay: " + value, None) for value in (b"", b"-1", b"nan", b"inf")],
    ],
)
def test_crawl_delay(body, delay):
    assert RobotsRules.parse(body, "newbot").crawl_delay == delay


def test_sitemaps_belong_to_no_group():
    body = b"Sitemap: http://a.test/1\nUser-agent: other\nSITEMAP:/2\nSitemap:\nSitemap: http://a.test/1"
    assert RobotsRules.parse(body, "newbot").sitemaps == ("http://a.test/1", "/2")


def test_a_rule_that_the_size_limit_cuts_is_dropped_whole():
    start, end = ALL + b"Disallow: /a\n#", b"\nDisallow: /b\nDisallow: /"
    body = start + b" " * (MAX_ROBOTS_BYTES - len(start + end)) + end + b"c\nDisallow: /d\n"
    assert refused(body, "/a", "/b", "/c", "/d") == refused(body[:MAX_ROBOTS_BYTES], "/a", "/b", "/c") == ["/a", "/b"]


def test_wildcards_do_not_backtrack():
    path = "/" + "a" * 2000
    assert refused(ALL + b"Disallow: /" + b"*a" * 500 + b"*b*a$", path, path + "ba") == [path + "ba"]


def test_a_url_that_is_too_costly_to_judge_is_refused():
    rules = RobotsRules.parse(ALL + b"".join(b"Disallow: /*b%d\n" % number for number in range(6000)), "newbot")
    assert rules.refusal("http://a.test/" + "a" * 200) is None
    assert rules.refusal("http://a.test/" + "a" * 2000) == "6000 rules are too many to match against so long a URL"


@seeded
@given(st.text("ab/*", max_size=7), st.booleans(), st.text("ab/", max_size=8))
def test_matching_agrees_with_a_regular_expression(pattern, anchored, path):
    rule = "/" + pattern + "$" * anchored
    assert bool(refused(ALL + b"Disallow: " + rule.encode(), "/" + path)) == bool(
        re.match(rule.replace("*", ".*"), "/" + path)
    )


@seeded
@given(st.lists(st.sampled_from([ALL, b"Disallow:", b"Crawl-delay:", b"\n", b"*", b"%", b"$"]) | st.binary(max_size=4)))
def test_no_file_raises_or_gives_an_unprintable_rule(scraps):
    assert (RobotsRules.parse(b"".join(scraps), "newbot").refusal("http://a.test/%") or "").isprintable()
