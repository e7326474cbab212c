import re
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longline.core.urls.keys import canonical, host_id, host_id_of, short_id, url_id
from longline.core.urls.resolve import host_of, resolve

HEX = "0123456789abcdef" * 2
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
PIECES = [*"/?&=;%+|[.aZé ", "%41", "%2f", "%2E", "%34", "%20", "utm_x=1", "jsessionid=1", f"sid={HEX}"]
urls = st.builds(
    lambda origin, pieces: resolve(f"{origin}/{''.join(pieces)}", ""),
    st.sampled_from(["http://a.test", "https://b.test.:81", "http://[::1]"]),
    st.lists(st.sampled_from(PIECES), max_size=10),
)


@pytest.mark.parametrize(
    ("target", "key"),
    [
        ("/%7e%41%2f%d0%bf", "/~A%2F%D0%BF"),
        ("/a|b^[c]%zz", "/a%7Cb%5E%5Bc%5D%25zz"),
        ("/q?b=2&a=1", "/q?a=1&b=2"),
        ("/q?b=2&a=9&a=1&&", "/q?a=9&a=1&b=2"),
        ("/q?a=x%20y", "/q?a=x+y"),
        ("/q?", "/q"),
        ("/q?utm_source=x&UTM_Medium=y&fbclid=z&gclid=1", "/q"),
        (f"/p;jsessionid={HEX}.node_2?id=7", "/p?id=7"),
        (f"/p;v=2;JSESSIONID={HEX}/q", "/p;v=2/q"),
        (f"/f.php?sid={HEX}", "/f.php"),
        ("/f?PHPSESSID=abc&ASPSESSIONIDQQ=x&t=1", "/f?t=1"),
        ("/(S(lit3py55t21z5v55vlm25s55))/order.aspx", "/order.aspx"),
    ],
)
def test_spellings_share_a_key(target, key):
    assert canonical(f"http://a.test{target}") == f"http://a.test{key}"


@pytest.mark.parametrize(
    "query", ["sid=12", "session=opening-keynote-on-the-year-2024", f"id={HEX}", "ref=main", "wsdl"]
)
def test_parameters_that_may_be_content_stay(query):
    assert canonical(f"http://a.test/story?{query}") == f"http://a.test/story?{query}"


def test_different_pages_have_different_ids():
    targets = ["/docs", "/docs/", "/Docs", "/a/b", "/a%2Fb", "/a//b", "/?a=1&a=2", "/?a=2&a=1", "/?a=1%26a=2", "/?a"]
    others = ["https://a.test/docs", "http://a.test:81/docs", "http://www.a.test/docs"]
    every = [f"http://a.test{target}" for target in targets] + others
    assert len({url_id(url) for url in every}) == len(every)


def test_a_final_dot_is_the_same_host():
    assert url_id("http://a.test./x") == url_id("http://a.test/x")
    assert url_id("http://a.test.:81/x") == url_id("http://a.test:81/x")


def test_stored_keys_never_change():
    key = url_id("http://a.test/p?b=1&a=%7e")
    assert key == "9e3012c2b22de6178038c0efc0306051"
    assert host_id("a.test") == -7048112789412518377
    assert short_id(key) == "mylyaoga57adaycr"


@seeded
@given(urls)
def test_a_key_is_its_own_key_and_holds_its_host(url):
    assert canonical(canonical(url)) == canonical(url)
    key = url_id(url)
    assert re.fullmatch("[0-9a-f]{32}", key)
    assert host_id_of(key) == host_id_of(str(uuid.UUID(key))) == host_id(host_of(url))
    assert re.fullmatch("[a-z][a-z2-7]{15}", short_id(key))
    assert short_id(key) == short_id(str(uuid.UUID(key)))


@seeded
@given(st.permutations(["a=1", "b=", "c", "d=%C3%A9", "utm_term=x", f"sid={HEX}"]))
def test_the_order_of_parameters_does_not_matter(parameters):
    assert canonical("http://a.test/?" + "&".join(parameters)) == "http://a.test/?a=1&b=&c&d=%C3%A9"
