import http.client
import math
import socket
import ssl
import time
from contextlib import closing

import pytest
import trustme

from longline.core.errors import UsageError
from longline.testweb import Reply, TestWeb, html


@pytest.fixture
def web():
    with TestWeb() as web:
        yield web


def client(site):
    return closing(http.client.HTTPConnection(site.address, site.port, timeout=10))


def get(connection, target, method="GET", **options):
    connection.request(method, target, **options)
    response = connection.getresponse()
    return response.status, response.read()


def send(site, target):
    connection = socket.create_connection((site.address, site.port), timeout=10)
    connection.sendall(b"GET %b HTTP/1.1\r\nHost: x\r\n\r\n" % target)
    return connection


def read_all(connection):
    with connection, connection.makefile("rb") as stream:
        return stream.read()


def wait_until(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_routes_match_the_raw_target_and_the_rest_is_404(web):
    site = web.site()
    site.route("/a%2Fb?x=1", Reply(b"routed"))
    site.route("/agent", lambda request: Reply.text(request.headers["user-agent"]))
    with client(site) as connection:
        assert get(connection, "/a%2Fb?x=1") == (200, b"routed")
        assert get(connection, "/a%2fb?x=1")[0] == 404
        assert get(connection, "/agent", headers={"User-Agent": "me"}) == (200, b"me")
        site.fallback(lambda request: Reply(request.body, status=418))
        assert get(connection, "/echo", "POST", body=b"tea") == (418, b"tea")
    assert site.targets() == ["/a%2Fb?x=1", "/a%2fb?x=1", "/agent", "/echo"]
    assert [entry.status for entry in site.log] == [200, 404, 200, 418]
    assert len({entry.connection for entry in site.log}) == 1


def test_bodiless_and_chunked_replies_keep_the_connection_usable(web):
    site = web.site()
    site.route("/chunks", Reply([b"a", b"", b"b"]))
    site.route("/same", Reply(b"ignored", status=304))
    with client(site) as connection:
        assert get(connection, "/chunks", "HEAD") == (200, b"")
        assert get(connection, "/same") == (304, b"")
        assert get(connection, "/chunks") == (200, b"ab")
    assert len({entry.connection for entry in site.log}) == 1


def test_a_connection_is_closed_when_idle_and_not_while_it_waits_for_a_reply():
    with TestWeb(idle_timeout=0.5) as web:
        site = web.site()
        site.route("/slow", Reply(b"slow", delay=0.7))
        with client(site) as connection:
            assert get(connection, "/")[0] == 404
            assert get(connection, "/slow") == (200, b"slow")
            assert connection.sock.recv(1) == b""


def test_html_escapes_what_it_is_given():
    page = html("<T>", "a & b\n\nc", ['/?a=1&b="2"']).body
    assert b"<title>&lt;T&gt;</title>" in page
    assert b"<p>a &amp; b</p>\n<p>c</p>" in page
    assert b'href="/?a=1&amp;b=&quot;2&quot;"' in page


def test_a_raw_reply_is_sent_untouched(web):
    site = web.site()
    site.route("/caf\xe9", Reply.raw(b"HTTP/1.0 299 Odd\nno colon\n\nbody"))
    assert read_all(send(site, b"/caf\xe9")) == b"HTTP/1.0 299 Odd\nno colon\n\nbody"
    assert site.log[0].status == 299


def test_a_reset_is_a_reset(web):
    site = web.site()
    site.route("/", Reply.reset())
    with pytest.raises(ConnectionResetError):
        read_all(send(site, b"/"))


def test_what_is_not_http_gets_a_400(web):
    site = web.site()
    connection = socket.create_connection((site.address, site.port), timeout=10)
    connection.sendall(b"\x16\x03\x01")
    assert read_all(connection).startswith(b"HTTP/1.1 400")


def test_an_endless_body_waits_for_its_reader_and_holds_up_nobody(web):
    site = web.site()
    site.route("/", Reply.endless())
    with send(site, b"/") as endless, endless.makefile("rb") as stream, client(site) as connection:
        assert len(stream.read(1_000_000)) == 1_000_000
        for _ in range(20):
            assert get(connection, "/other")[0] == 404
        assert site.log[0].sent < 50_000_000
    wait_until(lambda: site.log[0].done)


def test_latency_and_pauses_are_kept(web):
    site = web.site(latency=0.03)
    site.route("/", Reply([b"a", b"b"], pause=0.02, delay=0.01))
    with client(site) as connection:
        assert get(connection, "/") == (200, b"ab")
    assert site.log[0].ended - site.log[0].started >= 0.06


@pytest.mark.parametrize(
    "reply",
    [Reply.hang(), Reply.endless(), Reply.endless(b".", pause=0.001), Reply(delay=0.004), Reply(b"x" * 5_000_000)],
    ids=["hang", "endless", "drip", "late", "large"],
)
def test_a_request_never_ends_after_its_client_gave_up(web, reply):
    site = web.site()
    site.route("/", reply)
    gave_up = []
    for count in range(1, 16):
        with send(site, b"/"):
            wait_until(lambda count=count: len(site.log) == count)
        gave_up.append(time.monotonic())
    wait_until(lambda: all(entry.done for entry in site.log))
    assert all(entry.ended <= moment for entry, moment in zip(site.log, gave_up, strict=True))
    assert site.shortest_gap() > 0


def test_back_to_back_requests_do_not_overlap(web):
    site = web.site()
    with client(site) as connection:
        get(connection, "/")
        assert site.shortest_gap() == math.inf
        for _ in range(200):
            get(connection, "/")
    assert site.shortest_gap() > 0
    assert web.peak_concurrency() == 1


def test_a_real_overlap_shows_at_once(web):
    site = web.site()
    site.route("/hang", Reply.hang())
    with send(site, b"/hang"), client(site) as connection:
        wait_until(lambda: site.log)
        get(connection, "/")
        assert site.shortest_gap() < 0


def test_concurrency_is_counted_across_sites(web):
    sites = [web.site(f"{name}.test", address="127.0.0.1") for name in "abc"]
    for site in sites:
        site.fallback(Reply.hang())
    with send(sites[0], b"/"), send(sites[1], b"/"), send(sites[2], b"/"):
        wait_until(lambda: web.peak_concurrency(sites) == 3)
    assert web.peak_concurrency(sites[:2]) == 2
    assert web.peak_concurrency([]) == 0


def test_sites_on_one_port_are_told_apart_by_name(web):
    a = web.site("a.localhost")
    b = web.site("b.localhost", port=a.port)
    b.route("/", Reply(b"b"))
    with client(a) as connection:
        assert get(connection, "/", headers={"Host": f"B.localhost:{a.port}"}) == (200, b"b")
        assert get(connection, "/", headers={"Host": "c.localhost"})[0] == 421
    assert (a.targets(), b.targets()) == ([], ["/"])


def test_tls_uses_the_given_context(web):
    authority = trustme.CA()
    server_context, client_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.issue_cert("127.0.0.1").configure_cert(server_context)
    authority.configure_trust(client_context)
    site = web.site("127.0.0.1", tls=server_context)
    site.route("/", Reply(b"secret"))
    with closing(http.client.HTTPSConnection(site.host, site.port, context=client_context)) as connection:
        assert [get(connection, "/"), get(connection, "/")] == [(200, b"secret")] * 2
    assert site.url("/") == f"https://127.0.0.1:{site.port}/"


def test_each_site_gets_an_address_of_its_own(web):
    web.site("127.0.0.3")
    assert [web.site().host, web.site("a.test").address] == ["127.0.0.2", "127.0.0.4"]


def test_only_a_loopback_address_is_accepted(web):
    with pytest.raises(UsageError, match="loopback addresses only"):
        web.site("a.test", address="not-an-address")


def test_a_broken_route_gives_a_500_and_fails_the_test():
    with pytest.raises(ZeroDivisionError), TestWeb() as web:
        site = web.site()
        site.fallback(lambda request: 1 / 0)
        with client(site) as connection:
            get(connection, "/")
    assert site.log[0].status == 500


def test_leaving_closes_open_connections():
    with TestWeb() as web:
        site = web.site()
        site.fallback(Reply.hang())
        connection = send(site, b"/")
        wait_until(lambda: site.log)
    assert read_all(connection) == b""


@pytest.mark.parametrize("form", [list, dict])
def test_a_replys_headers_are_pairs_or_a_dict(web, form):
    site = web.site()
    site.route("/", Reply(b"abc", headers=form([("Content-Type", "image/png"), ("content-length", "3")])))
    with client(site) as connection:
        connection.request("GET", "/")
        response = connection.getresponse()
        assert response.getheaders() == [("Content-Type", "image/png"), ("content-length", "3")]
        assert response.read() == b"abc"
