"""The adapter beneath requests-cache."""

import gzip

import pytest
from requests_cache import CachedSession, json_serializer
from requests_cache.backends import DictStorage

from longline.core.errors import UsageError
from longline.net.adapter import exact_request, from_session
from longline.net.client import FetchError
from longline.testweb import Reply

RULES = b"User-agent: *\nDisallow: /caf\xe9\n"


class JsonStorage(DictStorage):
    """The memory backend ignores its serializer. This one takes the round trip through JSON that Redis does."""

    def __setitem__(self, key, response):
        self.data[key] = json_serializer.dumps(response)

    def __getitem__(self, key):
        return json_serializer.loads(self.data[key])


def session_on(adapter):
    session = CachedSession(backend="memory", allowable_codes=(200, 302, 404))
    session.cache.responses = JsonStorage()
    session.mount("http://", adapter)
    session.mount("https://", adapter)
    return session


@pytest.fixture
def session(client):
    return session_on(client.adapter)


@pytest.mark.parametrize(
    "header",
    [
        ("Content-Type", "text/plain; charset=nonsense"),
        ("Content-Type", "application/json"),
        ("Vary", "*"),
        ("Cache-Control", "max-age=soon"),
        ("Expires", "-1"),
        ("Set-Cookie", "\xb3\xd2=1"),
        ("X-Crawler-Cut", "time"),
    ],
)
def test_the_decoded_body_is_cached(session, site, header):
    site.route("/robots.txt", Reply(gzip.compress(RULES), headers=[("Content-Encoding", "gzip"), header]))
    fresh, cached = (session.get(site.url("/robots.txt")) for _ in range(2))
    assert (fresh.content, cached.content, cached.from_cache) == (RULES, RULES, True)
    assert from_session(fresh) == from_session(cached)
    assert (from_session(cached).cut, from_session(cached).address) == (None, site.address)
    assert [entry.headers["User-Agent"] for entry in site.log] == ["longline-test"]


def test_the_cap_lies_beneath_the_cache(client, site):
    site.route("/", Reply(gzip.compress(b"#" * 5_000_000), headers=[("Content-Encoding", "gzip")]))
    session = session_on(client.adapter_for(1000))
    for response in [from_session(session.get(site.url())) for _ in range(2)]:
        assert (response.body, response.cut) == (b"#" * 1000, "length")


@pytest.mark.parametrize("location", ["/caf\xe9", "/caf\xc3\xa9", "http://[bad", "//", "/?api_key=1,A", "/w/%d0%bf"])
@pytest.mark.parametrize("allow_redirects", [False, True])
def test_a_location_is_handed_over_and_never_followed(session, site, location, allow_redirects):
    site.route("/", Reply(Reply.endless().body, 302, [("Location", location)] * 2))
    for _ in range(2):
        response = session.get(site.url(), allow_redirects=allow_redirects)
        assert from_session(response).location() == location.encode("latin-1")
    assert site.targets() == ["/"]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply.hang(), "timeout"),
        (Reply.endless(b"#", pause=0.02), "timeout"),
        (Reply.raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nUser-agent: *\n"), "connection"),
        (Reply(status=302, headers=[("Location", "/a"), ("Location", "/b")]), "bad_response"),
    ],
)
def test_a_failed_or_partial_answer_raises_and_is_not_cached(new_client, site, reply, reason):
    site.route("/", reply)
    session = session_on(new_client(deadline=0.3).adapter)
    with pytest.raises(FetchError) as caught:
        session.get(site.url())
    assert (caught.value.reason, len(session.cache.responses)) == (reason, 0)


def test_the_guard_lies_beneath_the_cache(new_client, site):
    with pytest.raises(FetchError, match="address"):
        session_on(new_client(permits=lambda host, ip: False).adapter).get(site.url())
    assert site.log == []


def test_a_stale_entry_is_revalidated(session, site):
    page = Reply(RULES, headers=[("ETag", '"1"')])
    site.route("/", lambda request: Reply(status=304) if request.headers.get("If-None-Match") == '"1"' else page)
    session.get(site.url())
    assert session.get(site.url(), refresh=True).content == RULES
    assert [entry.status for entry in site.log] == [200, 304]


def test_an_exact_request_keeps_its_escapes(session, site):
    for _ in range(2):
        assert session.send(exact_request(site.url("/%7e%d0?a=[1]")), allow_redirects=False).status_code == 404
    assert site.targets() == ["/%7e%d0?a=[1]"]


def test_nothing_comes_from_the_environment_and_no_secret_enters_the_cache(new_client, web, tmp_path, monkeypatch):
    site, proxy = web.site(), web.site()
    (tmp_path / "netrc").write_text("default login me password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", proxy.url())
    monkeypatch.setenv("no_proxy", "")
    client = new_client(host_headers={site.host: {"X-Key": "secret"}})
    session = session_on(client.adapter)
    session.get(site.url())
    client.get(site.url())
    assert [(entry.headers.get("Authorization"), entry.headers["X-Key"]) for entry in site.log] == [
        (None, "secret")
    ] * 2
    assert proxy.log == []
    [stored] = session.cache.responses.data.values()
    assert "secret" not in stored


def test_only_get_is_sent(session, site):
    with pytest.raises(UsageError, match="POST"):
        session.post(site.url())
