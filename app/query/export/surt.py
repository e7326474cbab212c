"""The key under which replay tools look a URL up: the Internet Archive's form of a SURT.

pywb makes these keys with the `surt` package. We do not depend on it: it is under the AGPL, and its last release,
0.3.1, is years old and has no wheel.
"""

import re
from urllib.parse import quote, unquote_to_bytes, urlsplit

_UNESCAPED = "".join(chr(code) for code in range(0x21, 0x7F) if chr(code) not in "#%")
_WWW = re.compile(r"\Awww\d*\.")
_ASP_NET_ID = r"\([0-9a-z]{24}\)"
_IDS_IN_PATH = [rf"\((?:[a-z]{_ASP_NET_ID})+\)", _ASP_NET_ID]
_IDS_IN_QUERY = [
    *(f"{name}=[0-9a-z]{{32}}" for name in ("jsessionid", "phpsessid", "sid")),
    "aspsessionid[a-z]{8}=[a-z]{24}",
    "cfid=[^&]+&cftoken=[^&]+",
]
# Each removes the last session id of its kind.
_PATH_SESSIONS = [re.compile(rf"\A(.*/){session}/(?=[^?]+\.aspx)") for session in _IDS_IN_PATH]
_QUERY_SESSIONS = [re.compile(rf"\A(.*){session}(?:&|\Z)") for session in _IDS_IN_QUERY]


def surt_of(url: str) -> str:
    """The URL must be a resolved one, and so have no default port."""
    parts = urlsplit(url)
    host = _WWW.sub("", _normalise_escapes(parts.hostname or "").strip("."))
    authority = ",".join(reversed(host.split("."))) + (f":{parts.port}" if parts.port else "")
    path = _without_session_ids(_PATH_SESSIONS, _without_dot_segments(_normalise_escapes(parts.path)))
    parameters = _without_session_ids(_QUERY_SESSIONS, _normalise_escapes(parts.query)).split("&")
    query = "&".join(sorted(parameters, key=lambda parameter: parameter.split("=", 1)))
    return f"{authority}){path.removesuffix('/') or '/'}{'?' * bool(query)}{query}"


def _normalise_escapes(text: str) -> str:
    """Undoes escapes however often they were applied, and keeps only those that a line of the index needs."""
    raw = text.encode()
    while (undone := unquote_to_bytes(raw)) != raw:
        raw = undone
    return quote(raw, _UNESCAPED).lower()


def _without_dot_segments(path: str) -> str:
    segments: list[str] = []
    for segment in path.split("/")[1:]:
        if segment == ".." and segments:
            segments.pop()
        elif segment != ".":
            segments.append(segment)
    return "/" + "/".join([*filter(None, segments[:-1]), *segments[-1:]])


def _without_session_ids(sessions: list[re.Pattern[str]], text: str) -> str:
    for session in sessions:
        text = session.sub(r"\1", text)
    return text
