import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from longline.core.errors import UsageError
from longline.net import resolver as dns_module
from longline.net.fetch_error import FetchError
from longline.net.resolver import FAILURE_TTL, MAX_TTL, NO_SUCH_NAME_TTL, Resolver
from longline.testweb import Reply, html


@pytest.fixture
def clock():
    return SimpleNamespace(now=0.0)


@pytest.fixture
def resolver(new_resolver, clock):
    return new_resolver(clock=lambda: clock.now)


def test_both_families_are_found_ipv4_first(resolver, dns):
    dns.add("both.test", "::1", "127.0.0.6", "127.0.0.5")
    dns.add("six.test", "::1")
    assert resolver.resolve("Both.Test.") == ("127.0.0.5", "127.0.0.6", "::1")
    assert resolver.resolve("six.test") == ("::1",)


@pytest.mark.parametrize(("alias_ttl", "ttl", "kept"), [(600, 60, 60), (20, 60, 20), (10**6, 10**6, MAX_TTL)])
def test_an_answer_is_kept_for_the_shortest_ttl_on_its_way(resolver, dns, clock, alias_ttl, ttl, kept):
    dns.alias("www.a.test", "a.test", ttl=alias_ttl)
    dns.add("a.test", "127.0.0.5", ttl=ttl)
    for clock.now, lookups in [(0, 1), (kept - 1, 1), (kept, 2)]:
        assert (resolver.resolve("www.a.test"), dns.lookups("www.a.test")) == (("127.0.0.5",), lookups)


@pytest.mark.parametrize(
    ("fault", "transient", "kept"),
    [
        ("remove", False, NO_SUCH_NAME_TTL),
        ("add", False, NO_SUCH_NAME_TTL),
        ("fail", True, FAILURE_TTL),
        ("ignore", True, FAILURE_TTL),
    ],
)
def test_a_failure_is_remembered_briefly(resolver, dns, clock, fault, transient, kept):
    getattr(dns, fault)("a.test")
    for clock.now in (0, kept - 1):
        with pytest.raises(FetchError) as caught:
            resolver.resolve("a.test", timeout=0.2 if fault == "ignore" else 5)
        assert (caught.value.reason, caught.value.transient) == ("dns", transient)
        dns.remove("a.test")
        dns.add("a.test", "127.0.0.5")
    clock.now = kept
    assert resolver.resolve("a.test") == ("127.0.0.5",)


def test_a_server_that_ignores_ipv6_queries_does_not_lose_the_name(resolver, dns, monkeypatch):
    monkeypatch.setattr(dns_module, "SECOND_FAMILY_SECONDS", 0.05)
    dns.add("a.test", "127.0.0.5")
    dns.ignore("a.test", ["AAAA"])
    assert resolver.resolve("a.test") == ("127.0.0.5",)
    assert dns.queries == [("a.test", "A"), ("a.test", "AAAA")]


@pytest.mark.parametrize(("size", "lookups"), [(2, [1, 2, 1]), (0, [3, 2, 1])])
def test_the_least_used_name_leaves_a_full_cache(new_resolver, dns, size, lookups):
    resolver = new_resolver(cache_size=size)
    for name in "abacab":
        dns.add(f"{name}.test", "127.0.0.5")
        resolver.resolve(f"{name}.test")
    assert [dns.lookups(f"{name}.test") for name in "abc"] == lookups


def test_literals_localhost_and_the_hosts_file_need_no_query(resolver, dns, tmp_path):
    hosts = tmp_path / "hosts"
    hosts.write_bytes(b"# caf\xe9\n::1 a.test\nnonsense a.test\n127.0.0.5\tother A.test. # b.test\n")
    assert resolver.resolve("a.test") == ("127.0.0.5", "::1")
    hosts.write_text("127.0.0.6 a.test")
    assert resolver.resolve("a.test") == ("127.0.0.6",)
    assert resolver.resolve("x.y.localhost.") == resolver.resolve("localhost") == resolver.resolve("127.0.0.1")
    assert resolver.resolve("[0::1]") == ("::1",)
    assert dns.queries == []


@pytest.mark.parametrize("name", ["a..test", "a" * 64 + ".test", "a." * 200 + "test"], ids=["empty", "label", "name"])
def test_an_impossible_name_is_a_lasting_error(resolver, name):
    with pytest.raises(FetchError, match="not a valid host name") as caught:
        resolver.resolve(name)
    assert not caught.value.transient


@pytest.mark.parametrize("nameserver", ["dns.test", "127.0.0.1:0", "127.0.0.1:x", ""])
def test_a_bad_name_server_is_refused(nameserver):
    with pytest.raises(UsageError, match="name server"):
        Resolver([nameserver])


UNDER_GEVENT = """
from gevent import monkey; monkey.patch_all()
import json, sys, gevent
import dns.resolver  # now, so that loading it takes nothing from a deadline
from longline.net.client import Client, FetchError, HttpOptions
from longline.net.resolver import Resolver

nameserver, ca_file, *urls = sys.argv[1:]
resolver, finished = Resolver([nameserver]), []

def fetch(url):
    options = HttpOptions("longline-test", deadline=6, ca_file=ca_file)
    with Client(options, resolver, lambda host, ip: ip.startswith("127.")) as client:
        try:
            finished.append([client.get(url).cut or "whole" for _ in range(1 if "drip" in url else 2)][-1])
        except FetchError as error:
            finished.append(error.reason)

gevent.joinall([gevent.spawn(fetch, url) for url in urls], raise_error=True)
print(json.dumps(finished))
"""


def test_under_gevent_slow_names_and_servers_stall_nobody_else(web, dns, certified, ca_file):
    site = web.site("a.test", tls=certified("a.test"))
    site.route("/", html("Quick"))
    site.route("/drip", Reply.endless(b"x", pause=0.05))
    site.route("/hang", Reply.hang())
    dns.add("a.test", site.address)
    slow_names = [f"slow{number}.test" for number in range(15)]  # more than gevent has resolver threads
    for name in slow_names:
        dns.ignore(name)
    urls = [*(f"http://{name}/" for name in slow_names), site.url("/drip"), site.url("/hang"), site.url("/")]
    command = [sys.executable, "-c", UNDER_GEVENT, dns.nameserver, ca_file, *urls]
    first, *rest = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=60).stdout)
    assert (first, sorted(rest)) == ("whole", ["dns"] * 15 + ["time", "timeout"])
    assert len({entry.connection for entry in site.log if entry.target == "/"}) == 1
