"""Takes credentials and session cookies out of an answer, before anything can store, cache or log it."""

import re
from collections.abc import Collection, Iterable
from typing import AnyStr

from msgspec.structs import replace

from longline.core.http.headers import Headers, rename_fields
from longline.net.cookies import Cookie
from longline.net.response import Response

_SET_COOKIE = re.compile(rb"(?i)(?<=[\r\n])set-cookie2?[ \t\0]*:[^\r\n]*(?:\r\n?|\n)(?:[ \t][^\r\n]*(?:\r\n?|\n))*")
_names_a_secret = re.compile(r"sess|sid\b|auth|token|jwt|key|secret|pass|pwd|logged|remember", re.IGNORECASE).search
_has_random_run = re.compile(r"(?<![^\W_])(?=[^\W_]*\d)(?=[^\W_]*[a-zA-Z])[^\W_]{16}").search
_SHORTEST = 8


def is_distinctive(value: str) -> bool:
    """Whether it can be masked wherever it stands. A word, a number or a path may be part of any page."""
    return len(value) >= _SHORTEST and not (value.isdigit() or (value.isalpha() and len(value) < 20) or value[0] == "/")


def is_secret(name: str, value: str) -> bool:
    """For what the user sends, where a version or a user's name is not."""
    return is_distinctive(value) and bool(_names_a_secret(name) or _has_random_run(value))


def is_session_cookie(cookie: Cookie) -> bool:
    """Others may hold an id that the site's links hold too."""
    return is_secret(cookie.name, cookie.value) and bool(cookie.http_only or _names_a_secret(cookie.name))


def secrets_in(cookies: Iterable[Cookie]) -> set[str]:
    return {cookie.value.strip('"') for cookie in cookies if is_session_cookie(cookie)}


def masked(text: AnyStr, secrets: Iterable[AnyStr], mark: AnyStr) -> AnyStr:
    """Of the same length, so that a Content-Length stays true."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, mark * len(secret))
    return text


def concealed(response: Response, secrets: Collection[bytes]) -> Response:
    """Without its Set-Cookie fields, and with each secret that the site repeats masked."""
    head = masked(_SET_COOKIE.sub(b"", response.head), secrets, b"x")
    fields = [(name, value) for name, value in response.headers if not name.lower().startswith("set-cookie")]
    texts = [secret.decode("latin-1") for secret in secrets]
    headers = Headers((name, masked(value, texts, "x")) for name, value in fields)
    body = masked(response.body, secrets, b"x")
    if body == response.body:
        return replace(response, head=head, headers=headers)
    if response.raw_body != response.body:
        head = rename_fields(head, ["Content-Encoding", "Content-Length"])
    notes = (*response.notes, "a credential or session cookie in its body was masked")
    return replace(response, head=head, headers=headers, raw_body=body, body=body, notes=notes)
