"""Checks what `hosts set` is given of credentials and `--ignore`. No message quotes a value, which may be a secret."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from longline.content.decoding import decode_blocks
from longline.content.seeds.seed_arguments import given_host, given_url
from longline.core.errors import UsageError
from longline.core.plain_text import one_line
from longline.core.settings.host_access import FROM_ENVIRONMENT, IGNORABLE
from longline.core.urls.domains import registered_domain
from longline.core.urls.resolve import host_of
from longline.net.cookie_file import read_cookies
from longline.net.cookies import Cookie
from longline.net.http_options import check_fields

_DEFAULT = ("", "default")
_OWN_HEADERS = ("host", "connection", "content-length", "content-type", "transfer-encoding", "proxy-authorization")
_MAX_FILE_BYTES = 50_000_000
_LONGEST_VALUE = 8000

Values = Mapping[str, str | None] | str | None
CookieFile = str | os.PathLike[str] | None


@dataclass(frozen=True, repr=False)
class AccessChange:
    """None leaves a thing as it is, and an empty value takes it away."""

    login: str | None = None
    fields: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    drops_headers: bool = False
    cookies: list[Cookie] | None = None
    scheme: str | None = None
    ignored: str | None = None

    @property
    def of_credentials(self) -> bool:
        return (
            bool(self.login is not None or self.fields or self.headers or self.drops_headers)
            or self.cookies is not None
        )

    def __bool__(self) -> bool:
        return self.of_credentials or self.ignored is not None


NO_CHANGE = AccessChange()


def given_access(
    typed_host: str,
    login: str | None,
    fields: Values,
    cookies: CookieFile,
    headers: Values,
    ignore: Iterable[str] | str | None,
) -> AccessChange:
    options = {"--login": login, "--login-field": fields, "--cookies": cookies, "--header": headers, "--ignore": ignore}
    if (name := next((name for name, own in options.items() if own is not None), None)) is None:
        return NO_CHANGE
    if "*" in typed_host:
        raise UsageError(f"{name} is for one named host, not for a pattern")
    host = given_host(typed_host)
    drops_headers = isinstance(headers, str) and headers in _DEFAULT
    written = re.match(r"(https?)://", typed_host.lower())
    scheme = written[1] if written else None
    return AccessChange(
        None if login is None else _checked_login(login, host, scheme),
        _checked_values(fields, "login field"),
        {} if drops_headers else _checked_headers(_checked_values(headers, "header")),
        drops_headers,
        None if cookies is None else [] if cookies in _DEFAULT else _cookies_in(cookies, host),
        scheme,
        None if ignore is None else _checked_directives(ignore),
    )


def _checked_login(typed: object, host: str, scheme: str | None) -> str:
    if not isinstance(typed, str):
        raise UsageError(f"the login must be a URL, not {type(typed).__name__}")
    if typed in _DEFAULT:
        return ""
    if not re.match(r"\s*https?://", typed, re.IGNORECASE):  # a guess could send the password in the clear
        raise UsageError(f"--login needs the whole URL of the page with the form, such as https://{host}/login")
    url = given_url(typed)
    if registered_domain(host_of(url)) != registered_domain(host):
        raise UsageError(
            f"the login page is on {host_of(url)}, which is another site than {host}: "
            "log in with a browser, and give its cookies with --cookies"
        )
    if scheme == "https" and url.startswith("http:"):
        raise UsageError("the host is given with https, but the login page with plain http")
    return url


def _checked_values(given: object, kind: str) -> dict[str, str]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise UsageError(f"the {kind}s must be a mapping from names to values, not {type(given).__name__}")
    for name, value in given.items():
        if not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise UsageError(f"a {kind} needs a name, in one line")
        if not isinstance(value, str | None):
            raise UsageError(f"the value of the {kind} {one_line(name, 50)} must be text, not {type(value).__name__}")
        if value and (len(value) > _LONGEST_VALUE or re.search("[\0\r\n\ud800-\udfff]", value)):
            raise UsageError(
                f"the value of the {kind} {one_line(name, 50)} must be one line of text, of up to 8,000 characters"
            )
        if value and value.startswith(FROM_ENVIRONMENT) and not re.fullmatch(r"env:[A-Za-z_]\w*", value, re.ASCII):
            raise UsageError(f"the value of the {kind} {one_line(name, 50)} needs a variable's name after env:")
    return {name.strip(): value or "" for name, value in given.items()}


def _checked_headers(headers: dict[str, str]) -> dict[str, str]:
    check_fields(headers)
    if own := next((name for name in headers if name.lower() in _OWN_HEADERS), None):
        raise UsageError(f"Longline sets the header {own} itself")
    return {name: value.strip() for name, value in headers.items()}


def _cookies_in(path: object, host: str) -> list[Cookie]:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"the cookies must be given as the path of a cookies.txt, not as {type(path).__name__}")
    source = f"the cookie file {os.fspath(path)!r}"
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except (OSError, ValueError, RuntimeError) as error:
        if "=" in os.fspath(path):
            raise UsageError("--cookies takes a file; for the cookies themselves, use --header 'Cookie: …'") from None
        raise UsageError(f"cannot read {source}: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > _MAX_FILE_BYTES:
        raise UsageError(f"{source} is larger than {_MAX_FILE_BYTES:,} bytes")
    return read_cookies("".join(decode_blocks([data])), host, source)


def _checked_directives(given: object) -> str:
    if not isinstance(given, Iterable):
        raise UsageError(f"--ignore takes names, not {type(given).__name__}")
    parts = [given] if isinstance(given, str) else map(str, given)
    names = {name for part in parts for name in part.lower().replace(",", " ").split()}
    if names <= {"default"}:
        return ""
    if unknown := sorted(names - {*IGNORABLE}):
        raise UsageError(f"--ignore takes {', '.join(IGNORABLE)} or default alone, not {one_line(unknown[0], 50)!r}")
    return ",".join(sorted(names))
