"""The intermediate certificates that servers leave out, and that their own certificates say where to find (AIA).

They only help to build a chain. `TlsStream` refuses any chain that does not end at a root which was trusted before.
"""

import ssl
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from cachetools import TLRUCache, TTLCache

from longline.core.urls.resolve import BadUrl, resolve
from longline.net.fetch_error import FetchError

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

MAX_ISSUER_BYTES = 65_536
_MOST_URLS = 6  # for one host in a day, and for one handshake
_MOST_IN_A_FILE = 8
_MAX_URL_LENGTH = 2000
_KEEP_SECONDS, _KEEP_FAILURE_SECONDS = 86_400, 300

_Answer = tuple[bytes, ...] | str  # certificates in DER, or why there are none

# Hosts are many and authorities few, so a host has only the URLs of its issuers, and the file at each is kept once.
_urls_by_host: TTLCache[str, tuple[str, ...]] = TTLCache(20_000, _KEEP_SECONDS)
_answers: TLRUCache[str, _Answer] = TLRUCache(
    500, lambda _, answer, now: now + (_KEEP_FAILURE_SECONDS if isinstance(answer, str) else _KEEP_SECONDS)
)
_lock = threading.Lock()


class MissingIssuer(FetchError):
    """The handshake failed for want of an issuer. `sent` is the server's chain, and `added` what we had besides."""

    def __init__(self, detail: str, host: str, sent: Sequence[bytes], added: tuple[bytes, ...]) -> None:
        super().__init__("tls", detail)
        self.host, self.sent, self.added = host, sent, added


def issuers_of(host: str) -> tuple[bytes, ...]:
    with _lock:
        answers = [_answers.get(url, ()) for url in _urls_by_host.get(host, ())]
    return tuple(one for answer in answers if not isinstance(answer, str) for one in answer)


def learn_issuer(missing: MissingIssuer, download: Callable[[str], bytes]) -> None:
    """Gets one file of certificates that the handshake lacked, as a trusted root may be next. Raises FetchError."""
    trouble = ""
    with _lock:  # the host's servers may differ in their issuers, so earlier URLs stay
        known = _urls_by_host.get(missing.host, ())
    for url in islice(_issuer_urls(missing), _MOST_URLS):
        if url not in known and len(known) >= _MOST_URLS:
            raise FetchError("tls", f"{missing.detail}; its issuers lead to more than {_MOST_URLS} URLs")
        if isinstance(answer := _answer(url, download), str):
            trouble = trouble or f"; no issuer from {url}: {answer}"
        elif not set(answer) <= set(missing.added):
            with _lock:
                _urls_by_host[missing.host] = tuple(dict.fromkeys([*known, url]))
            return
    raise FetchError("tls", missing.detail + trouble)


def _issuer_urls(missing: MissingIssuer) -> Iterator[str]:
    """From the server's own certificate upwards, those of each certificate whose issuer the server did not send."""
    from cryptography import x509  # slow to import, and seldom needed

    sent = [one for der in missing.sent[:_MOST_IN_A_FILE] for one in _read(der)]
    at_hand, chain, seen = sent + [one for der in missing.added for one in _read(der)], sent[:1], set[str]()
    for certificate in chain:
        with suppress(ValueError, x509.ExtensionNotFound, x509.DuplicateExtension, x509.UnsupportedGeneralNameType):
            issuers = [one for one in at_hand if one.subject == certificate.issuer and one not in chain]
            chain += issuers
            if any(one in sent for one in issuers):
                continue
            for access in certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess).value:
                if access.access_method == x509.oid.AuthorityInformationAccessOID.CA_ISSUERS:
                    with suppress(BadUrl):  # such as ldap:
                        url = resolve(str(access.access_location.value), "")
                        if len(url) <= _MAX_URL_LENGTH and url not in seen:
                            seen.add(url)
                            yield url


def _answer(url: str, download: Callable[[str], bytes]) -> _Answer:
    from cryptography.hazmat.primitives.serialization import Encoding

    with _lock:
        answer = _answers.get(url)
    if answer is None:
        try:
            found = _read(download(url))[:_MOST_IN_A_FILE]
            answer = tuple(one.public_bytes(Encoding.DER) for one in found if one.subject != one.issuer)
            answer = answer or ("it holds only a root that is not trusted" if found else "it holds no certificate")
        except FetchError as error:
            answer = error.detail
        with _lock:
            _answers[url] = answer
    return answer


def _read(data: bytes) -> "list[Certificate]":
    """DER and PKCS #7 as the standard has it, and PEM as some authorities serve it. Only what OpenSSL reads too."""
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

    readers: tuple[Callable[[bytes], list[Certificate]], ...] = (
        lambda der: [x509.load_der_x509_certificate(der)],
        x509.load_pem_x509_certificates,
        pkcs7.load_der_pkcs7_certificates,
        pkcs7.load_pem_pkcs7_certificates,
    )
    for reader in readers:
        with suppress(ValueError, x509.InvalidVersion, UnsupportedAlgorithm, ssl.SSLError):
            found = [one for one in reader(data) if len(one.subject) + len(one.issuer)]  # names are parsed on first use
            scratch = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            scratch.load_verify_locations(cadata=b"".join(one.public_bytes(Encoding.DER) for one in found))
            return found
    return []
