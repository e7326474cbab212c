"""Host names to addresses: literals, the hosts file, then DNS behind a bounded cache that honours TTLs."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING

from cachetools import TLRUCache

from longline.core.errors import UsageError
from longline.net.fetch_error import FetchError

if TYPE_CHECKING:
    import dns.resolver

LOOKUP_SECONDS = 8.0
QUERY_SECONDS = 2.0  # then the query is sent again, or to the next server
SECOND_FAMILY_SECONDS = 0.5  # some servers never answer for IPv6, which must not hold up a name that has IPv4
MAX_TTL = 3600.0
NO_SUCH_NAME_TTL = 30.0
FAILURE_TTL = 5.0
MAX_ADDRESSES_PER_FAMILY = 8


@dataclass(frozen=True, slots=True)
class _DnsAnswer:
    addresses: tuple[str, ...]
    ttl: float
    problem: str = ""
    transient: bool = False


_NO_SUCH_NAME = _DnsAnswer((), NO_SUCH_NAME_TTL, "no such name")


class Resolver:
    """One per process. A lookup runs in its caller's greenlet or thread, so a slow name holds up no other."""

    def __init__(
        self,
        nameservers: Sequence[str] = (),
        cache_size: int = 10_000,
        hosts_file: Path = Path("/etc/hosts"),
        *,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._nameservers = [_parse_nameserver(nameserver) for nameserver in nameservers]
        self._hosts_file = hosts_file
        self._cache: TLRUCache[str, _DnsAnswer] = TLRUCache(
            cache_size, ttu=lambda _, answer, now: now + min(answer.ttl, MAX_TTL), timer=clock
        )
        self._cache_lock = threading.Lock()  # never held during a lookup

    def resolve(self, host: str, timeout: float = LOOKUP_SECONDS) -> tuple[str, ...]:
        """The host's addresses, at least one, IPv4 first. Raises FetchError."""
        if literal := _ip_literal(host.strip("[]")):
            return (literal,)
        name = host.lower().removesuffix(".")
        if listed := self._from_hosts_file(name):
            return listed
        if name == "localhost" or name.endswith(".localhost"):
            return ("127.0.0.1",)
        with self._cache_lock:
            answer = self._cache.get(name)
        if answer is None:
            answer = self._look_up(name, min(timeout, LOOKUP_SECONDS))
            if self._cache.maxsize:
                with self._cache_lock:
                    self._cache[name] = answer
        if not answer.addresses:
            raise FetchError("dns", f"{answer.problem}: {name}", answer.transient)
        return answer.addresses

    def _look_up(self, name: str, timeout: float) -> _DnsAnswer:
        deadline = time.monotonic() + timeout
        ipv4 = self._query(name, "A", timeout)
        remaining = deadline - time.monotonic()
        if ipv4 is _NO_SUCH_NAME or remaining <= 0:
            return ipv4
        ipv6 = self._query(name, "AAAA", min(remaining, SECOND_FAMILY_SECONDS) if ipv4.addresses else remaining)
        if found := [answer for answer in (ipv4, ipv6) if answer.addresses]:
            return _DnsAnswer(ipv4.addresses + ipv6.addresses, min(answer.ttl for answer in found))
        return ipv6 if ipv6.transient else ipv4

    def _query(self, name: str, record_type: str, timeout: float) -> _DnsAnswer:
        import dns.exception
        import dns.name
        import dns.resolver

        try:
            # Search domains are for a bare name such as "wiki"; on any other they would only multiply the queries.
            found = self._stub.resolve(name, record_type, lifetime=timeout, search="." not in name)
        except dns.resolver.NXDOMAIN:
            return _NO_SUCH_NAME
        except dns.resolver.NoAnswer:
            return _DnsAnswer((), NO_SUCH_NAME_TTL, "no address for this name")
        except (dns.exception.SyntaxError, dns.name.NameTooLong, dns.name.IDNAException):
            return _DnsAnswer((), NO_SUCH_NAME_TTL, "not a valid host name")
        except dns.exception.Timeout:
            return _DnsAnswer((), FAILURE_TTL, "the name server did not answer in time", transient=True)
        except dns.resolver.NoResolverConfiguration:
            return _DnsAnswer((), FAILURE_TTL, "this system names no name server", transient=True)
        except (dns.exception.DNSException, OSError):
            return _DnsAnswer((), FAILURE_TTL, "the name server failed or refused", transient=True)
        # Sorted, so that a host keeps one first address: the rate limit by IP address counts against it.
        addresses = sorted(str(record.address) for record in found)[:MAX_ADDRESSES_PER_FAMILY]
        return _DnsAnswer(tuple(addresses), found.chaining_result.minimum_ttl)

    @cached_property
    def _stub(self) -> "dns.resolver.Resolver":
        import dns.nameserver
        import dns.resolver

        stub = dns.resolver.Resolver(configure=not self._nameservers)
        if self._nameservers:
            stub.nameservers = [dns.nameserver.Do53Nameserver(ip, port) for ip, port in self._nameservers]
            stub.domain = dns.name.root
        stub.timeout = QUERY_SECONDS
        return stub

    def _from_hosts_file(self, name: str) -> tuple[str, ...]:
        try:
            stat = self._hosts_file.stat()
            listed = _read_hosts_file(self._hosts_file, (stat.st_mtime_ns, stat.st_size)).get(name, ())
        except OSError:
            return ()
        return tuple(sorted(dict.fromkeys(listed), key=lambda address: ":" in address))


@lru_cache(maxsize=2)
def _read_hosts_file(path: Path, _version: tuple[int, int]) -> dict[str, list[str]]:
    """The version is part of the cache's key, so the file is read again whenever it has changed."""
    names: dict[str, list[str]] = {}
    for line in path.read_text("utf-8-sig", "replace").splitlines():
        words = line.partition("#")[0].lower().split()
        if words and (address := _ip_literal(words[0])):
            for name in words[1:]:
                names.setdefault(name.removesuffix("."), []).append(address)
    return names


def _ip_literal(text: str) -> str | None:
    try:
        return str(ip_address(text))
    except ValueError:
        return None


def _parse_nameserver(text: str) -> tuple[str, int]:
    if address := _ip_literal(text.strip("[]")):
        return address, 53
    host, _, port = text.rpartition(":")
    if (address := _ip_literal(host.strip("[]"))) and port.isdecimal() and 0 < int(port) < 65536:
        return address, int(port)
    raise UsageError(f"a name server is an IP address with an optional port, such as 127.0.0.1:5353, not {text!r}")
