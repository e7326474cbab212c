"""Opens a connection for a URL: DNS, the address guard, TCP, a proxy's tunnel and the TLS handshake."""

import ssl
import time
from collections.abc import Callable, Sequence

from longline.core.errors import UsageError
from longline.net.fetch_error import FetchError
from longline.net.framing import ResponseReader
from longline.net.http_options import HttpOptions
from longline.net.request_target import Target
from longline.net.resolver import Resolver
from longline.net.response import is_transient
from longline.net.stream import Stream, TcpStream, TlsStream

CONNECT_SECONDS = 5.0  # for each address but the last, which gets all the time that is left
_PERMANENT_TLS_ERRORS = frozenset(
    {
        "wrong version number",
        "record layer failure",
        "unsupported protocol",
        "tlsv1 alert protocol version",
        "tlsv1 unrecognized name",
        "sslv3 alert handshake failure",
        "ssl/tls alert handshake failure",
        "dh key too small",
    }
)


class Dialer:
    """Opens the connections of one visit. A host is resolved and checked once, so DNS rebinding gains nothing."""

    def __init__(self, options: HttpOptions, resolver: Resolver, permits: Callable[[str, str], bool]) -> None:
        self.proxy = Target.parse(options.proxy) if options.proxy else None
        self._options = options
        self._resolver = resolver
        self._permits = permits
        self._addresses: dict[str, list[str]] = {}

    def addresses(self, target: Target, deadline: float) -> list[str]:
        host = target.name
        if host not in self._addresses:
            found = self._resolver.resolve(host, deadline - time.monotonic())
            refused = [ip for ip in found if not self._permits(host, ip)]
            # A proxy picks among the addresses itself, so behind one they must all pass.
            if len(refused) == len(found) or (refused and self.proxy):
                raise FetchError("address", f"{host} is at {refused[0]}, which is neither public nor allowed")
            self._addresses[host] = [ip for ip in found if ip not in refused]
        return self._addresses[host]

    def open(self, target: Target, deadline: float) -> Stream:
        """Also moves the address that answered to the front of the host's addresses."""
        addresses = self.addresses(target, deadline)
        if self.proxy:
            stream = self._through_proxy(self.proxy, target, deadline)
        else:
            stream, ip = _connect(addresses, target, deadline)
            addresses.sort(key=lambda other: other != ip)
        return self._with_tls_if_https(stream, target, deadline)

    def _through_proxy(self, proxy: Target, target: Target, deadline: float) -> Stream:
        try:
            addresses = self._resolver.resolve(proxy.name, deadline - time.monotonic())
            stream = self._with_tls_if_https(_connect(addresses, proxy, deadline)[0], proxy, deadline)
        except FetchError as error:
            raise FetchError("proxy", f"cannot reach the proxy: {error.detail}", transient=True) from None
        if target.scheme == "https":
            try:
                self._tunnel(stream, proxy, f"{target.host}:{target.port}", deadline)
            except BaseException:
                stream.close()
                raise
        return stream

    def _tunnel(self, stream: Stream, proxy: Target, authority: str, deadline: float) -> None:
        lines = [f"CONNECT {authority} HTTP/1.1", f"Host: {authority}", f"User-Agent: {self._options.user_agent}"]
        if proxy.authorization:
            lines.append(f"Proxy-Authorization: {proxy.authorization}")
        try:
            stream.send("\r\n".join([*lines, "", ""]).encode(), deadline)
            status = ResponseReader(stream, deadline).head().status
        except (OSError, FetchError) as error:
            cause = error.detail if isinstance(error, FetchError) else _describe(error)
            raise FetchError("proxy", f"no tunnel to {authority}: {cause}", transient=True) from None
        if status >= 300:
            transient = is_transient(status)
            raise FetchError("proxy", f"the proxy answered {status} to CONNECT {authority}", transient)

    def _with_tls_if_https(self, stream: Stream, target: Target, deadline: float) -> Stream:
        if target.scheme != "https":
            return stream
        try:
            return TlsStream(stream, self._options.ca_file, target.name, deadline)
        except BaseException as error:
            stream.close()
            if isinstance(error, OSError):
                raise network_error(error, f"in the TLS handshake with {target.authority}") from None
            if isinstance(error, ValueError):  # an unreadable CA file, or a host name that TLS cannot carry
                raise FetchError("tls", str(error), transient=isinstance(error, UsageError)) from None
            raise


def network_error(error: OSError, when: str) -> FetchError:
    detail = f"{_describe(error)} {when}"
    if isinstance(error, TimeoutError):
        return FetchError("timeout", detail, transient=True)
    if isinstance(error, ssl.SSLError):
        permanent = isinstance(error, ssl.SSLCertVerificationError) or _describe(error) in _PERMANENT_TLS_ERRORS
        return FetchError("tls", detail, transient=not permanent)
    return FetchError("connection", detail, transient=True)


def _describe(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return "time ran out"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"bad certificate ({error.verify_message})"
    if isinstance(error, ssl.SSLError) and getattr(error, "reason", None):
        return error.reason.lower().replace("_", " ")
    return (error.strerror or str(error)).lower()


def _connect(addresses: Sequence[str], target: Target, deadline: float) -> tuple[Stream, str]:
    failures: list[FetchError] = []
    for ip in addresses:
        now = time.monotonic()
        give_up = deadline if ip == addresses[-1] else now + min(CONNECT_SECONDS, (deadline - now) / 2)
        try:
            return TcpStream(ip, target.port, give_up), ip
        except OSError as error:
            failures.append(network_error(error, f"while connecting to {ip} port {target.port}"))
    raise failures[0]  # the last is often only "no route" to an IPv6 address
