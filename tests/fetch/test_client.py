"""What goes out, and where it goes."""

import base64
import pickle
import socket
from datetime import datetime

import pytest

from longline.core.errors import UsageError
from longline.net.address_guard import permitted
from longline.net.client import FetchError, HttpOptions
from longline.net.cookies import CookieJar
from longline.net.stream import tls_context
from longline.testweb import Reply, html


@pytest.fixture
def closed_port():
    """Bound, so that it is this test's own, but not listening."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


def failure(client, url):
    with pytest.raises(FetchError) as caught:
        client.get(url)
    return caught.value


@pytest.mark.parametrize(
    "target",
    ["/%7Ea%2f%41", "/w/%d0%bf", "/a%zz%20b", "/?x=[1]|y", "/a?", "/index.php?/topic/7-x/&do=find", "//x", "/caf%E9"],
)
def test_the_target_is_sent_as_written(client, site, target):
    assert client.get(site.url(target + "#part")).url == site.url(target)
    assert site.targets() == [target]


def test_a_url_cannot_end_the_request_line(client, site):
    client.get(site.url("/a b\r\nX: é"))
    assert site.targets() == ["/a%20b%0D%0AX:%20%C3%A9"]


@pytest.mark.parametrize("url", ["ftp://me:secret@a.test/", "http://me:secret@a.test:99999/", "http://a\r\n.test/", ""])
def test_a_url_that_cannot_be_fetched_is_refused_unquoted(client, url):
    error = failure(client, url)
    assert error.reason == "address" and "secret" not in str(error)


def test_the_callers_headers_go_out_in_the_servers_own_bytes(client, site):
    client.get(site.url(), headers={"If-None-Match": '"\xe9"', "accept": "text/xml"})
    assert dict(site.log[0].headers) == {
        "Host": f"{site.host}:{site.port}",
        "User-Agent": "longline-test",
        "accept": "text/xml",
        "Accept-Encoding": "gzip, deflate, br, zstd",
        "Connection": "keep-alive",
        "If-None-Match": '"\xe9"',
    }


def test_extra_headers_go_to_their_exact_host_only(new_client, web):
    names = ["é.localhost", "www.a.localhost", "a.localhost", "a.localhost"]
    sites = [web.site(name.encode("idna").decode()) for name in names]
    extra = {
        "É.localhost": {"X-Key": "0"},
        "A.localhost": {"X-Key": "1"},
        f"a.localhost:{sites[3].port}": {"x-key": "2"},
    }
    client = new_client(host_headers=extra)
    for site in sites:
        client.get(site.url())
    assert [site.log[0].headers.get("X-Key") for site in sites] == ["0", None, "1", "2"]


def test_a_urls_password_serves_that_one_request(client, web, closed_port):
    first, second = web.site(), web.site()
    first.route("/", Reply.redirect(second.url()))
    response = client.get(first.url().replace("//", "//me:s%40cret@"))
    client.get(response.location().decode())
    assert first.log[0].headers["Authorization"] == "Basic " + base64.b64encode(b"me:s@cret").decode()
    assert "Authorization" not in second.log[0].headers
    error = failure(client, f"http://me:s%40cret@127.0.0.1:{closed_port}/")
    assert "cret" not in f"{response} {response.head} {error!r} {first.targets()} {first.log[0].headers['Host']}"
    assert (error.reason, error.transient) == ("connection", True)


@pytest.mark.parametrize(
    "options",
    [
        {"proxy": "socks5://me:secret@a.test"},
        {"proxy": "http://me:1/secret@a.test"},
        {"host_headers": {"a.test": {"X-Key": "secret\r\nX: y"}}},
        {"host_headers": {"a.test": {"X-Key: secret": ""}}},
        {"user_agent": "a\nb"},
        {"deadline": 0},
    ],
)
def test_bad_options_are_refused_unquoted(options):
    with pytest.raises(UsageError) as caught:
        HttpOptions(**{"user_agent": "a", **options})
    assert "secret" not in str(caught.value)


def test_options_do_not_show_their_secrets():
    assert "secret" not in repr(HttpOptions("a", proxy="http://me:secret@a.test", host_headers={"a": {"K": "secret"}}))


def test_an_error_survives_pickling():
    error = pickle.loads(pickle.dumps(FetchError("dns", "two\nlines", True)))
    assert (error.reason, error.detail, error.transient) == ("dns", "two lines", True)


def test_a_cookie_comes_back_within_its_chain_only(client, site):
    bounce = Reply(status=302, headers=[("Set-Cookie", "ok=1; Path=/"), ("Location", "/p")])
    site.route("/p", lambda request: html("In") if request.headers.get("Cookie") == "ok=1" else bounce)
    jar = CookieJar()
    assert [client.get(site.url("/p"), cookies=cookies).status for cookies in (jar, jar, None)] == [302, 200, 302]


def test_the_guard_stops_a_request_before_any_connection(new_client, site, dns):
    dns.add("inside.test", site.address)
    client = new_client(permits=lambda host, ip: permitted(ip, []))
    for host in (site.host, "inside.test", f"[::ffff:{site.address}]"):
        error = failure(client, f"http://{host}:{site.port}/")
        assert (error.reason, error.transient) == ("address", False)
    assert site.log == []


def test_the_guard_is_given_the_bare_host_name(new_client):
    asked = []
    client = new_client(permits=lambda host, ip: asked.append((host, ip)) or True)
    for url in ("http://A.localhost.:81/", "http://[::1]/"):
        client.address_of(url)
    assert asked == [("a.localhost", "127.0.0.1"), ("::1", "::1")]


def test_the_connection_goes_to_the_address_that_was_checked(client, web, dns):
    checked = web.site("a.test")
    later = web.site("a.test", port=checked.port)
    dns.add("a.test", checked.address, ttl=0)
    assert client.address_of(checked.url()) == checked.address
    dns.remove("a.test")
    dns.add("a.test", later.address)
    assert client.get(checked.url()).address == checked.address
    assert (len(checked.log), later.log) == (1, [])


def test_a_refusing_address_gives_way_to_the_next_permitted_one(new_client, web, dns, closed_port):
    forbidden, working = web.site("a.test", port=closed_port), web.site("a.test", port=closed_port)
    dns.add("a.test", "127.0.0.1", forbidden.address, working.address)
    client = new_client(permits=lambda host, ip: host == "a.test" and ip != forbidden.address)
    assert client.address_of(working.url()) == "127.0.0.1"
    assert client.get(working.url()).address == working.address == client.address_of(working.url())
    assert forbidden.log == []


def test_ipv6(client, web, dns):
    try:
        with socket.socket(socket.AF_INET6) as probe:
            probe.bind(("::1", 0))
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    site = web.site("::1")
    dns.add("six.test", "::1")
    assert client.get(site.url()).address == client.get(f"http://six.test:{site.port}/").address == "::1"
    assert site.log[0].headers["Host"] == f"[::1]:{site.port}"


def test_the_deadline_covers_dns(new_client, dns):
    dns.ignore("slow.test")
    error = failure(new_client(deadline=0.1), "http://slow.test/")
    assert (error.reason, error.transient, dns.queries) == ("dns", True, [("slow.test", "A")])


def test_tls_is_verified_against_the_name_and_kept_alive(new_client, web, dns, certified, ca_file):
    context, names = certified("a.test"), []
    context.sni_callback = lambda connection, name, context: names.append(name)
    site = web.site("a.test", tls=context)
    site.route("/", page := html("Long", "word " * 40_000))
    dns.add("a.test", site.address)
    client = new_client(ca_file=ca_file)
    assert [client.get(site.url()).body for _ in range(3)] == [page.body] * 3
    assert client.get(f"https://a.test.:{site.port}/").status == 200
    assert names == ["a.test", "a.test"]
    assert tls_context(ca_file) is tls_context(ca_file)


def test_a_tls_body_may_end_with_the_connection(new_client, web, certified, ca_file):
    site = web.site("127.0.0.1", tls=certified("127.0.0.1"))
    site.route("/", Reply.raw(b"HTTP/1.0 200 OK\r\n\r\n<p>tea"))
    response = new_client(ca_file=ca_file).get(site.url())
    assert (response.body, response.cut) == (b"<p>tea", None)


@pytest.mark.parametrize(
    ("name", "trusted", "options", "words"),
    [
        ("b.localhost", True, {}, "mismatch"),
        ("a.localhost", False, {}, "issuer"),
        ("a.localhost", True, {"not_before": datetime(2001, 1, 1), "not_after": datetime(2002, 1, 1)}, "expired"),
    ],
)
def test_a_bad_certificate_is_a_lasting_error(new_client, web, certified, ca_file, name, trusted, options, words):
    site = web.site("a.localhost", tls=certified(name, **options))
    error = failure(new_client(ca_file=ca_file if trusted else None), site.url())
    assert (error.reason, error.transient, site.log) == ("tls", False, [])
    assert words in error.detail


def test_tls_to_a_plain_port_is_a_lasting_error(client, site):
    error = failure(client, site.url().replace("http:", "https:"))
    assert (error.reason, error.transient) == ("tls", False)


def test_the_deadline_covers_the_handshake(new_client):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        error = failure(new_client(deadline=0.3), f"https://127.0.0.1:{silent.getsockname()[1]}/")
    assert error.reason == "timeout" and "handshake" in error.detail


def test_an_unreadable_ca_file_is_named(new_client, site, tmp_path):
    missing = str(tmp_path / "missing.pem")
    with pytest.raises(UsageError, match=r"missing\.pem"):
        tls_context(missing)
    assert "missing.pem" in failure(new_client(ca_file=missing), site.url().replace("http:", "https:")).detail
