"""Reads a cookies.txt, as curl, wget, Python and browsers' extensions save it, and as editors then leave it.

`http.cookiejar.MozillaCookieJar` refuses a file without its first line or with spaces for tabs, takes the expiry 0 of
a session cookie for 1970, and quotes a bad line, secret and all, in its error.
"""

import re
import time

from longline.core.errors import UsageError
from longline.core.plain_text import one_line
from longline.core.urls.domains import registered_domain
from longline.core.urls.resolve import BadUrl, host_of, resolve
from longline.net.cookies import CONTROL, LONGEST_LIFE, MAX_COOKIES, MAX_PINNED_BYTES, Cookie, CookieJar

_HTTP_ONLY = "#HttpOnly_"
_LINE = re.compile(
    r"(?P<domain>\S+)\s+(?P<subdomains>true|false)\s+(?P<path>/[^\t]*?)?\s+(?P<secure>true|false)"
    r"(?:\s+(?P<expires>-?\d{1,20}(?:\.\d*)?)(?=\s)|\t(?=\t))(?:\t| +)(?P<name>[^\s;]*)(?:\s+(?P<value>.*))?",
    re.IGNORECASE | re.ASCII,
).fullmatch
_LONGEST_LINE = 20_000
_OTHER_FORMATS = {
    ("[", "{"): "is JSON: export the cookies in the Netscape format, as cookies.txt",
    ("SQLite format",): "is a browser's own database: export the cookies in the Netscape format, as cookies.txt",
    ("#LWP-Cookies",): "is in the format of libwww-perl: save it in the Netscape format, as cookies.txt",
}


def read_cookies(text: str, host: str, source: str) -> list[Cookie]:
    """Those that the host would be sent. Raises UsageError, which names `source` and quotes no value."""
    for starts, fault in _OTHER_FORMATS.items():
        if text.lstrip().startswith(starts):
            raise UsageError(f"{source} {fault}")
    found, bad = [], []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        line = line.strip(" \t\ufeff")
        if cookie := _cookie_in(line, host):
            found.append(cookie)
        elif line and not line.startswith("#"):
            bad.append(number)
    if not (own := [cookie for cookie in found if cookie.is_for(host)]):
        raise UsageError(f"{source} {_why_none(found, bad, host)}")
    if not (live := list(CookieJar(cookie for cookie in own if not cookie.expired))):
        raise UsageError(f"{source}: the cookies for {host} have all expired; log in and export them again")
    if len(live) > MAX_COOKIES or sum(len(cookie.pair) for cookie in live) > MAX_PINNED_BYTES:
        raise UsageError(
            f"{source} has more than {MAX_COOKIES} cookies or {MAX_PINNED_BYTES:,} bytes for {host}: "
            "delete the lines that the login does not need"
        )
    return live


def _cookie_in(line: str, host: str) -> Cookie | None:
    http_only = line.startswith(_HTTP_ONLY)
    line = line.removeprefix(_HTTP_ONLY)
    if line.startswith("#") or len(line) > _LONGEST_LINE or CONTROL.search(line):
        return None
    if not (fields := _LINE(line.encode().decode("latin-1"))):
        return None
    written = fields["domain"].encode("latin-1").decode().removeprefix(".")
    if written.count(":") > 1 and "[" not in written:  # curl gives an IPv6 address without its brackets
        written = f"[{written}]"
    try:
        domain = host_of(resolve(f"http://{written}/", ""))  # some add a port
    except BadUrl:
        return None
    expires = float(fields["expires"] or 0)
    return Cookie(
        fields["name"],
        fields["value"] or "",
        host if domain == f"{host}.local" and "." not in host else domain,  # as Python saves a name without a dot
        fields["path"] or "/",
        fields["subdomains"].lower() == "true" or fields["domain"].startswith("."),
        fields["secure"].lower() == "true",
        http_only,
        min(expires, time.time() + LONGEST_LIFE) if expires > 0 else None,
        pinned=True,
    )


def _why_none(found: list[Cookie], bad: list[int], host: str) -> str:
    if bad and not found:
        return (
            f"is no cookies.txt: line {bad[0]} lacks its seven fields, from the domain to the value; "
            "for a copied header, use --header 'Cookie: …'"
        )
    near = sorted({one.domain for one in found if registered_domain(one.domain) == registered_domain(host)})
    hint = f", but some for {one_line(', '.join(near), 200)}" if near else ""
    return f"has no cookie for {host}{hint}" + (f"; line {bad[0]} cannot be read" if bad else "")
