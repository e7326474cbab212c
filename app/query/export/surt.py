"""The key under which replay tools look a URL up: the Internet Archive's form of a SURT."""

import re
from urllib.parse import quote, unquote_to_bytes, urlsplit

_BARE = "".join(chr(code) for code in range(0x21, 0x7F) if chr(code) not in "#%")
_WWW = re.compile(r"\Awww\d*\.")
_TOKEN = r"\([0-9a-z]{24}\)"
_IN_PATH = [rf"\((?:[a-z]{_TOKEN})+\)", _TOKEN]
_IN_QUERY = [
    *(f"{name}=[0-9a-z]{{32}}" for name in ("jsessionid", "phpsessid", "sid")),
    "aspsessionid[a-z]{8}=[a-z]{24}",
    "cfid=[^&]+&cftoken=[^&]+",
]
# Of each kind of session id, the last one goes.
_PATH_SESSIONS = [re.compile(rf"\A(.*/){session}/(?=[^?]+\.aspx)") for session in _IN_PATH]
_QUERY_SESSIONS = [re.compile(rf"\A(.*){session}(?:&|\Z)") for session in _IN_QUERY]


def surt_of(url: str) -> str:
    """For a resolved URL, which has no default port."""
    parts = urlsplit(url)
    host = _WWW.sub("", _respelt(parts.hostname or "").strip("."))
    authority = ",".join(reversed(host.split("."))) + (f":{parts.port}" if parts.port else "")
    path = _without(_PATH_SESSIONS, _without_dots(_respelt(parts.path)))
    parameters = sorted(_without(_QUERY_SESSIONS, _respelt(parts.query)).split("&"), key=lambda one: one.split("=", 1))
    query = "&".join(parameters)
    return f"{authority}){path.removesuffix('/') or '/'}{'?' * bool(query)}{query}"


def _respelt(text: str) -> str:
    """Undoes escapes however often they were applied, and keeps only those that a line of the index needs."""
    raw = text.encode()
    while (undone := unquote_to_bytes(raw)) != raw:
        raw = undone
    return quote(raw, _BARE).lower()


def _without_dots(path: str) -> str:
    segments: list[str] = []
    for segment in path.split("/")[1:]:
        if segment == ".." and segments:
            segments.pop()
        elif segment != ".":
            segments.append(segment)
    return "/" + "/".join([*filter(None, segments[:-1]), *segments[-1:]])


def _without(sessions: list[re.Pattern[str]], text: str) -> str:
    for session in sessions:
        text = session.sub(r"\1", text)
    return text
