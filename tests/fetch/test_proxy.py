import select
import socket
import socketserver
import threading
from contextlib import suppress

import pytest

from longline.net.client import FetchError
from longline.testweb import Reply, html

CREDENTIALS = "Basic bWU6c2VjcmV0"  # me:secret


class Tunnel(socketserver.BaseRequestHandler):
    """Answers any CONNECT with a tunnel to the one site that the server was given."""

    def handle(self):
        client = self.request
        if self.server.tls:
            client = self.server.tls.wrap_socket(client, server_side=True)
        self.server.heads.append(client.recv(65536).decode())
        with client, socket.create_connection(self.server.destination) as site, suppress(OSError):
            client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            while True:
                source = select.select([client, site], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (site if source is client else client).sendall(data)


def with_password(url):
    return url.replace("//", "//me:secret@")


def test_http_goes_to_the_proxy_with_its_whole_url(new_client, web):
    site, proxy = web.site("a.localhost"), web.site()
    proxy.route(site.url("/%7e?"), page := html("By proxy"))
    response = new_client(proxy=with_password(proxy.url())).get(site.url("/%7e?").replace("//", "//you:other@"))
    assert (response.body, response.address, site.log) == (page.body, site.address, [])
    assert proxy.log[0].headers["Proxy-Authorization"] == CREDENTIALS


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_https_is_tunnelled_and_each_side_sees_only_its_own_secrets(new_client, web, certified, ca_file, scheme):
    site = web.site("a.localhost", tls=certified("a.localhost"))
    site.route("/", page := html("Tunnelled", "word " * 20_000))
    with socketserver.TCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.heads, proxy.destination = [], (site.address, site.port)
        proxy.tls = certified("127.0.0.1") if scheme == "https" else None
        thread = threading.Thread(target=proxy.handle_request, daemon=True)
        thread.start()
        url = with_password(f"{scheme}://127.0.0.1:{proxy.server_address[1]}")
        with new_client(proxy=url, ca_file=ca_file, host_headers={"a.localhost": {"X-Key": "1"}}) as client:
            assert [client.get(site.url()).body for _ in range(2)] == [page.body] * 2
        thread.join()
    [head] = proxy.heads
    assert head.startswith(f"CONNECT a.localhost:{site.port} HTTP/1.1\r\n")
    assert CREDENTIALS in head and "X-Key" not in head
    assert "Proxy-Authorization" not in site.log[0].headers and site.log[0].headers["X-Key"] == "1"


@pytest.mark.parametrize(
    ("scheme", "reply", "transient"),
    [
        ("http", Reply(status=407), False),
        ("https", Reply(status=407), False),
        ("https", Reply(status=502), True),
        ("https", Reply.raw(b""), True),
    ],
)
def test_a_proxys_refusal_is_not_the_sites_answer(new_client, web, scheme, reply, transient):
    site, proxy = web.site(), web.site()
    proxy.fallback(reply)
    with pytest.raises(FetchError) as caught:
        new_client(proxy=with_password(proxy.url())).get(site.url().replace("http", scheme))
    assert (caught.value.reason, caught.value.transient) == ("proxy", transient)
    assert "secret" not in str(caught.value)


def test_an_unreachable_proxy_is_never_bypassed(new_client, site):
    with pytest.raises(FetchError) as caught:
        new_client(proxy="http://me:secret@nowhere.test:3128").get(site.url())
    assert (caught.value.reason, caught.value.transient, site.log) == ("proxy", True, [])
    assert "secret" not in str(caught.value)


def test_behind_a_proxy_every_address_must_pass_the_guard(new_client, web, dns):
    allowed, forbidden, proxy = web.site(), web.site(), web.site()
    dns.add("a.test", allowed.address, forbidden.address)
    client = new_client(proxy=proxy.url(), permits=lambda host, ip: ip == allowed.address)
    with pytest.raises(FetchError) as caught:
        client.get(f"http://a.test:{allowed.port}/")
    assert (caught.value.reason, proxy.log) == ("address", [])
    client.get(allowed.url())
    assert proxy.targets() == [allowed.url()]
