"""A byte stream over TCP or TLS on which every wait ends at one deadline, under gevent and in threads alike."""

import socket
import ssl
import time
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, TypeVar

import certifi

from longline.core.errors import UsageError
from longline.net.fetch_error import FetchError
from longline.net.issuers import MissingIssuer, issuers_of

_READ_BYTES = 65_536
# What browsers offer. Python's default list leaves out the older suites that some sites still need.
_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:DHE+AESGCM:ECDHE+AES:RSA+AESGCM:RSA+AES:!AESCCM:!aNULL:!aDSS:!PSK"
_OP_LEGACY_SERVER_CONNECT = 0x4  # the ssl module names it from Python 3.12
_NO_ISSUER = (2, 20, 21)  # OpenSSL's codes for a chain that breaks off

_Result = TypeVar("_Result")


@cache
def tls_context(ca_file: str | None) -> ssl.SSLContext:
    """The process's one context for this CA file, which is trusted besides the public roots. Raises UsageError."""
    return _new_context(ca_file)


@lru_cache(maxsize=32)  # each holds all the roots
def _context_with(ca_file: str | None, issuers: tuple[bytes, ...]) -> ssl.SSLContext:
    context = _new_context(ca_file)
    context.verify_flags &= ~ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(cadata=b"".join(issuers))
    return context


def _new_context(ca_file: str | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca_file:
        try:
            context.load_verify_locations(ca_file)
        except OSError as error:
            raise UsageError(f"cannot read certificates from the CA file {ca_file}: {error.strerror}") from None
    context.load_verify_locations(certifi.where())
    context.set_ciphers(_CIPHERS)
    context.set_alpn_protocols(["http/1.1"])
    context.options |= _OP_LEGACY_SERVER_CONNECT
    return context


def time_left(deadline: float) -> float:
    """Seconds until a moment on the monotonic clock. Raises TimeoutError once it has passed."""
    seconds = deadline - time.monotonic()
    if seconds <= 0:
        raise TimeoutError
    return seconds


class TcpStream:
    def __init__(self, ip: str, port: int, deadline: float) -> None:
        self._socket = socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET, socket.SOCK_STREAM)
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket.settimeout(time_left(deadline))
            self._socket.connect((ip, port))
        except BaseException:
            self._socket.close()
            raise

    def send(self, data: bytes, deadline: float) -> None:
        self._socket.settimeout(time_left(deadline))
        self._socket.sendall(data)

    def receive(self, deadline: float) -> bytes:
        """Some bytes, or none at the end of the stream."""
        self._socket.settimeout(time_left(deadline))
        return self._socket.recv(_READ_BYTES)

    def is_reusable(self) -> bool:
        """Whether the peer has neither closed nor sent anything since the last read. Any such byte is discarded."""
        self._socket.settimeout(0)
        try:
            self._socket.recv(1)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def close(self) -> None:
        self._socket.close()


class TlsStream:
    """TLS through memory buffers, as gevent's TLS socket restarts its timeout with each byte of a record."""

    def __init__(self, inner: "Stream", ca_file: str | None, host: str, deadline: float) -> None:
        """Raises MissingIssuer if a certificate that the server left out may be all that is wrong."""
        self._inner = inner
        issuers = issuers_of(host)
        context = _context_with(ca_file, issuers) if issuers else tls_context(ca_file)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        try:
            self._drive(self._tls.do_handshake, deadline)
        except ssl.SSLCertVerificationError as error:
            if error.verify_code not in _NO_ISSUER:
                raise
            detail = f"bad certificate ({error.verify_message}) in the TLS handshake with {host}"
            raise MissingIssuer(detail, host, self._chain("get_unverified_chain"), issuers) from None
        # OpenSSL has one store for roots and intermediates, and would end a chain at any that looks self-signed.
        if issuers and self._chain("get_verified_chain")[-1] in issuers:
            raise FetchError("tls", f"bad certificate (its root is not trusted) in the TLS handshake with {host}")

    def send(self, data: bytes, deadline: float) -> None:
        self._drive(lambda: self._tls.write(data), deadline)
        self._flush(deadline)

    def receive(self, deadline: float) -> bytes:
        try:
            return self._drive(lambda: self._tls.read(_READ_BYTES), deadline)
        except (ssl.SSLEOFError, ssl.SSLZeroReturnError):  # many servers close without TLS's close_notify
            return b""

    def is_reusable(self) -> bool:
        return not self._incoming.pending and not self._tls.pending() and self._inner.is_reusable()

    def close(self) -> None:
        self._inner.close()

    def _chain(self, method: str) -> list[bytes]:
        """In DER. Before Python 3.13, only the inner object has these methods."""
        tls: Any = self._tls
        return [ssl.PEM_cert_to_DER_cert(one.public_bytes()) for one in getattr(tls._sslobj, method)() or ()]

    def _drive(self, step: Callable[[], _Result], deadline: float) -> _Result:
        """Runs a TLS operation, and feeds it from the network until it completes."""
        while True:
            try:
                return step()
            except ssl.SSLWantReadError:
                self._flush(deadline)
                data = self._inner.receive(deadline)
            if not data:
                raise ssl.SSLEOFError(ssl.SSL_ERROR_EOF, "the server closed the connection")
            self._incoming.write(data)

    def _flush(self, deadline: float) -> None:
        if self._outgoing.pending:
            self._inner.send(self._outgoing.read(), deadline)


Stream = TcpStream | TlsStream
