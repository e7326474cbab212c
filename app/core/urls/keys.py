"""The keys under which URLs and hosts are stored.

Every corpus holds these values, so any change to a rule or a list here needs a migration.
"""

import re
from base64 import b32encode
from functools import lru_cache
from hashlib import blake2b

from longline.core.urls.resolve import host_of

_UNRESERVED = frozenset("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~")
# An escape, or a character that RFC 3986 wants escaped. Which of the latter browsers escape changes over the years.
_ESCAPE = re.compile(r"[^A-Za-z0-9._~!$&'()*+,;=:@/?-](?:(?<=%)[0-9A-Fa-f]{2})?")
_is_own_key = re.compile(r"https?://[a-z0-9.-]++(?<!\.)(?::\d++)?/[\w./~,=+:@-]*+", re.ASCII).fullmatch

_TRACKING_PREFIXES = ("utm_", "mtm_", "hsa_")
_TRACKING = """
    __hsfp __hssc __hstc _ga _gl _hsenc _hsmi _openstat dclid fbclid gad_campaignid gad_source gbraid gclid gclsrc
    hsctatracking igshid li_fat_id mc_cid mc_eid mkt_tok msclkid oly_anon_id oly_enc_id pk_campaign pk_content
    pk_keyword pk_kwd pk_medium pk_source s_kwcid srsltid ttclid twclid vero_conv vero_id wbraid yclid ysclid
"""
_SESSIONS = "cfid cftoken jsessionid oscsid phpsessid zenid"
_ALWAYS_DROPPED = frozenset(_TRACKING.split() + _SESSIONS.split())
_DROPPED_PREFIXES = (*_TRACKING_PREFIXES, "aspsessionid")
# These may also name a story or a conference session, so they go only when the value looks like a random token.
_DROPPED_WITH_TOKEN = frozenset({"sid", "sess", "sessid", "session", "sessionid", "session_id"})
_is_token = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[0-9A-Za-z]{26,}").fullmatch
_PATH_PARAMETER = re.compile(r";(\w+)=([^;/]*)")
_ASP_NET_SESSION = re.compile(r"/\((?:[AX]\([\w-]+\))*S\([a-z0-9]{24}\)(?:F\([\w-]+\))?\)(?=/)")


def canonical(url: str) -> str:
    """The form that all spellings of a resolved URL share. It is only a key: the site may not answer to it."""
    if _is_own_key(url):
        return url
    if "#" in url:  # a view of an application, the one kind of URL that keeps its fragment
        page, _, route = url.partition("#")
        return f"{canonical(page)}#{normalise_escapes(route)}"
    slash = url.find("/", 8)
    origin, target = (url[:slash], url[slash:]) if slash > 0 else (url, "/")
    origin = origin.removesuffix(".").replace(".:", ":")
    path, _, query = normalise_escapes(target).partition("?")
    if ";" in path:
        path = _PATH_PARAMETER.sub(lambda found: "" if _is_dropped(found[1], found[2]) else found[0], path)
    if "/(" in path:
        path = _ASP_NET_SESSION.sub("", path)
    if query and (query := _canonical_query(query)):
        return f"{origin}{path}?{query}"
    return origin + path


def is_padded(url: str) -> bool:
    """Whether its key leaves something out. Rules and servers may treat a plainer spelling differently."""
    return ("?" in url or ";" in url or "(" in url) and len(canonical(url)) < len(url)


def normalise_escapes(target: str) -> str:
    """Give each character of a path and query one spelling, without changing what it means to a server."""
    return _ESCAPE.sub(_respell, target)


def _respell(found: re.Match[str]) -> str:
    text = found[0]
    if len(text) == 1:
        return "".join(f"%{byte:02X}" for byte in text.encode("utf-8", "replace"))
    character = chr(int(text[1:], 16))
    return character if character in _UNRESERVED else text.upper()


def _canonical_query(query: str) -> str:
    kept: list[tuple[str, int, str]] = []
    for parameter in query.replace("%20", "+").split("&"):
        name, _, value = parameter.partition("=")
        if parameter and not _is_dropped(name, value):
            kept.append((name, len(kept), parameter))
    kept.sort()
    return "&".join([parameter for _, _, parameter in kept])


def _is_dropped(name: str, value: str) -> bool:
    name = name.lower()
    if name in _DROPPED_WITH_TOKEN:
        return _is_token(value) is not None
    return name in _ALWAYS_DROPPED or name.startswith(_DROPPED_PREFIXES)


def host_id(host: str) -> int:
    """A signed 64-bit hash of a host as `host_of` gives it."""
    return int.from_bytes(blake2b(host.encode(), digest_size=8).digest(), signed=True)


def url_id(url: str) -> str:
    """32 hex digits for a resolved URL: its host's hash, so that a host's rows lie together, then its own."""
    return _origin_hash(url[: url.find("/", 8) + 1] or url) + key_hash(canonical(url))


def host_id_of(url_id: str) -> int:
    """The `host_id` within a `url_id`, which may have a UUID's dashes."""
    return int.from_bytes(bytes.fromhex(url_id.replace("-", "")[:16]), signed=True)


def id_range(host: int) -> tuple[str, str]:
    """The first and the last `url_id` that the host's URLs can have."""
    digits = host.to_bytes(8, signed=True).hex()
    return digits + "0" * 16, digits + "f" * 16


def short_id(url_id: str) -> str:
    """16 lower-case letters and digits: the last 79 bits of a `url_id`.

    The first is always a letter, so that no spreadsheet takes it for a number.
    """
    bits = int(url_id.replace("-", ""), 16) & (2**79 - 1)
    return b32encode(bits.to_bytes(10)).decode().lower()


def key_hash(text: str) -> str:
    """16 hex digits for a host or a canonical URL."""
    return blake2b(text.encode(), digest_size=8).hexdigest()


@lru_cache(maxsize=4096)
def _origin_hash(origin: str) -> str:
    return key_hash(host_of(origin))


def feed_id(url: str) -> str:
    """The id of a sitemap or feed. A page may link to a feed too, and the two must not share a row of the frontier."""
    return url_id(url)[:16] + key_hash("listing " + canonical(url))
