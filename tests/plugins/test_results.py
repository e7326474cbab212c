import itertools
from datetime import date
from decimal import Decimal

import numpy as np
import pytest

from longline.plugins import Content, Page
from longline.plugins.results import BadPlugin, content_of, fields_of, points_of, refusal_of

SOUP = Page(url="http://a.test/", html="<title>T</title><ul class='a b'><li>one<li>two</ul><table><tr><td>x").soup
LOOP = {}
LOOP["again"] = LOOP


def test_the_soup_is_the_tree_of_a_browser():
    assert [item.get_text() for item in SOUP.select("body > ul > li")] == ["one", "two"]
    assert SOUP.select_one("table > tbody > tr > td").string == "x"


def test_fields_become_plain_data():
    given = {
        "soup": (SOUP.title.string, SOUP.ul["class"]),
        "a\0": "b\0\ud800",
        7: [float("nan"), float("-inf"), Decimal("4.50"), np.int64(3), np.float32(0.5), True, None],
        "when": {"day": date(2024, 3, 1), "tags": {"b", "a"}},
    }
    fields = fields_of(given)
    assert fields == {
        "soup": ["T", ["a", "b"]],
        "a\ufffd": "b\ufffd\ufffd",
        "7": [None, None, 4.5, 3, 0.5, True, None],
        "when": {"day": "2024-03-01", "tags": ["a", "b"]},
    }
    assert type(fields["soup"][0]) is str


@pytest.mark.parametrize(
    ("check", "result", "fault"),
    [
        (fields_of, ["a"], "type list, not a dict"),
        (fields_of, {"a": [SOUP.ul]}, "type Tag in the field a"),
        (fields_of, {"a": b"x"}, "type bytes in the field a"),
        (fields_of, {"a": itertools.count()}, "type count in the field a"),
        (fields_of, {("a",): 1}, "as the name of a field"),
        (fields_of, {"a": 2**64}, "more than 64 bits"),
        (fields_of, LOOP, "more than 20 levels"),
        (fields_of, {"a": "茶" * 100_000}, "more than 250,000 bytes"),
        (fields_of, {"a": [[[0] * 1000] * 1000] * 1000}, "more than 250,000 bytes"),
        (refusal_of, True, "returned True, not None"),
        (refusal_of, False, "returned False, not None"),
        (refusal_of, "", "returned '', not None"),
        (points_of, float("nan"), "NaN"),
        (points_of, "many", "'many', not a number"),
        (content_of, None, "None, not a longline.plugins.Content"),
        (content_of, Content(text=b"x"), "bytes as text"),
        (content_of, Content(links="/a"), "not a list of URLs"),
    ],
)
def test_junk_is_named(check, result, fault):
    with pytest.raises(BadPlugin, match=fault):
        check(result)


def test_what_is_too_much_is_cut():
    content = content_of(Content(text="x" * 5_000_000, links=itertools.repeat("/a")))
    assert (len(content["text"]), len(content["links"])) == (4_000_001, 100_000)
    assert (points_of(float("inf")), points_of(None), len(refusal_of("no\n" * 999))) == (1e9, 0, 200)
