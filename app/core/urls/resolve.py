"""Turn links, Location headers and seeds into the URL that a browser would request."""

import re
from ipaddress import ip_address

from ada_url import join_url

from longline.core.urls.query_encoding import encode_query

_MAX_HOST_LENGTH = 253  # the limits of DNS
_MAX_LABEL_LENGTH = 63
_NO_BASE = "about:blank"  # no relative URL resolves against it
_EDGE_SPACE = "".join(map(chr, range(0x21)))

# Most links need no parser: nothing in these patterns is escaped, folded or removed by the URL Standard.
_PLAIN_TARGET = r"(?:/(?!\.|%2[eE])[\w.~%!$&()*+,;=:@-]*+)++(?:\?[\w.~%!$&()*+,;=:@/?-]*+)?"
_PLAIN_HOST = r"(?:(?!xn--)[a-z0-9-]{1,40}+\.){0,4}+(?!xn--)[a-z][a-z0-9-]{0,39}+"
_PLAIN_IP = r"(?:(?:1\d\d|2[0-4]\d|[1-9]?\d)\.){3}(?:1\d\d|2[0-4]\d|[1-9]?\d)"
_PLAIN_PORT = r"(?::(?:[1-5]\d{4}|[1-9]\d{3}))?"
_plain_link = re.compile(
    rf"((?:https?://(?:{_PLAIN_HOST}|{_PLAIN_IP}){_PLAIN_PORT}|(?!//)){_PLAIN_TARGET})(?:#|\Z)", re.ASCII
).match

_SURROGATE = re.compile("[\ud800-\udfff]")
_HIGH_BYTE = re.compile(r"[\x80-\xff]")
_SEED_SCHEME = re.compile(r"https?:|[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|\Z))", re.IGNORECASE)
_SEED_USER = re.compile(r"(?:[a-z][a-z0-9+.-]*:[/\\]+|//)?[^/\\?#]*@", re.IGNORECASE)
_NOT_IN_A_HOST = re.compile(r"[^a-z0-9._:-]")
_SEED_PORT = re.compile(r"[^/\\?#]*:(\d+)(?:[/\\?#]|\Z)")


class BadUrl(ValueError):
    """The text names nothing that can be fetched. The message gives the cause and never quotes a password."""


class OtherScheme(BadUrl):
    """A sound URL, such as mailto: or javascript:, that is not for a crawler."""


def resolve(href: str, base: str, encoding: str = "utf-8") -> str:
    """Resolve `href` against the resolved URL `base`, by the URL Standard, for a page in `encoding`.

    The result is ASCII, is http or https, and has neither a fragment nor a user and password.
    """
    if plain := _plain_link(href):
        if href[0] != "/":
            return plain[1]
        if base.startswith(("https://", "http://")) and (slash := base.find("/", 8)) > 0:
            return base[:slash] + plain[1]
    return resolve_in_full(href, base, encoding)


def resolve_in_full(href: str, base: str, encoding: str = "utf-8") -> str:
    """`resolve` without its shortcut for plain links."""
    if not href.isascii():
        href = _SURROGATE.sub("\ufffd", href)
    if encoding != "utf-8" and "?" in href:
        before, mark, query = href.strip(_EDGE_SPACE).partition("#")[0].partition("?")
        if mark and not query.isascii():
            href = f"{before}?{encode_query(query, encoding)}#"  # the # shields a space that ends the query
    try:
        url = join_url(base or _NO_BASE, href).partition("#")[0]
    except ValueError:
        raise BadUrl("not a valid URL: its host or port is missing or malformed") from None
    if not url.startswith(("https://", "http://")):
        raise OtherScheme(f"the scheme {url.partition(':')[0][:20]}: is not http or https")
    start = url.index("/") + 2
    if (at := url.rfind("@", start, url.index("/", start))) >= 0:
        url = url[:start] + url[at + 1 :]
    _check_host(host_of(url))
    return url


def resolve_location(raw: bytes, base: str) -> str:
    """Resolve a Location header. Its bytes are escaped as they are, as nothing says what encoding they are in."""
    return resolve(escape_header(raw.decode("latin-1")), base)


def escape_header(value: str) -> str:
    """Escape the bytes above ASCII in a header value that was read as Latin-1."""
    return _HIGH_BYTE.sub(lambda byte: f"%{ord(byte[0]):02X}", value)


def resolve_seed(text: str) -> str:
    """Resolve a URL as a person types it, with or without a scheme."""
    if text.startswith("http") and (plain := _plain_link(text)):
        return plain[1]
    text = text.strip().strip("\ufeff\u200b" + _EDGE_SPACE)
    if not text:
        raise BadUrl("the URL is empty")
    if _SEED_USER.match(text):
        raise BadUrl(
            "a seed cannot hold an @ before its host: "
            "for a user and password, put an Authorization header in the host_headers setting"
        )
    url = resolve(text, _NO_BASE) if _SEED_SCHEME.match(text) else _resolve_bare(text.removeprefix("//"))
    if odd := _NOT_IN_A_HOST.search(host_of(url)):  # the standard allows these, but here they are a typo
        raise BadUrl(f"not a URL: its host holds {odd[0]!r}")
    return url


def _resolve_bare(text: str) -> str:
    if text.startswith(("/", "\\", ".")):
        raise BadUrl("not a URL: it has no host")
    try:
        url = resolve(f"http://{text}", _NO_BASE)
    except BadUrl:
        raise BadUrl("not a URL or a host name") from None
    host = host_of(url)
    port = found[1].lstrip("0") if (found := _SEED_PORT.match(text)) else None
    local = is_ip_literal(host) or host.rpartition(".")[2] == "localhost"
    # Without these two checks the word "url" and the number 3.5, from a table's other cells, would be hosts.
    if is_ip_literal(host) and ":" not in host and not text.startswith(host):
        raise BadUrl("not a URL: a number that is not a full IP address")
    if "." not in host and not local and port is None:
        raise BadUrl("not a URL: a host name without a dot needs http:// or https:// before it")
    # Nearly every https site redirects from http, while a site without TLS has no way to say so.
    return resolve(f"https://{text}", _NO_BASE) if port == "443" else url


def _check_host(host: str) -> None:
    if not host or host[0] == "." or host[-1] == "." or ".." in host:
        raise BadUrl("the host name has an empty label")
    if len(host) > _MAX_LABEL_LENGTH and (
        len(host) > _MAX_HOST_LENGTH or max(map(len, host.split("."))) > _MAX_LABEL_LENGTH
    ):
        raise BadUrl("the host name is longer than DNS allows")


def is_ip_address(text: str) -> bool:
    try:
        ip_address(text)
    except ValueError:
        return False
    return True


def is_ip_literal(host: str) -> bool:
    """Whether the host of a resolved URL is an address. No name ends in a number."""
    return ":" in host or host.rpartition(".")[2].isdigit()


def host_of(url: str) -> str:
    """The host of a resolved URL, without its port, an IPv6 address's brackets or a name's final dot."""
    authority = url.split("/", 3)[2]
    if authority[0] == "[":
        return authority[1 : authority.index("]")]
    return authority.partition(":")[0].removesuffix(".")


def origin_of(url: str) -> str:
    """The scheme, host and port of a resolved URL, with no slash at the end."""
    slash = url.find("/", 8)
    return url[:slash] if slash > 0 else url


def target_of(url: str) -> str:
    """The path and query of a resolved URL: what the request line holds. A view's also has its route."""
    slash = url.find("/", 8)
    return url[slash:] if slash > 0 else "/"
