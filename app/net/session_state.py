"""What lasts of a host's session from one visit to the next."""

import msgspec
from msgspec import Struct

from longline.net.cookies import Cookie


class LoginState(Struct, omit_defaults=True):
    active: bool = False  # a login was made, and nothing says that its session has ended
    proven: bool = False  # it was seen to let us in
    gave_cookies: bool = False
    shows_logout: bool = False  # the site offers a logout to those who are logged in
    form_url: str | None = None  # where the login's URL led
    form_title: str | None = None
    form_fields: list[str] = []  # those that the user gave and the form has
    passwords: list[str] = []
    private_url: str | None = None  # one that only a live session is given, and so tells whether there is one
    last_page: str | None = None  # it may turn out to be such a URL
    futile_at: float = 0.0  # when a new login last made no difference
    refusals: int = 0  # in a row
    refused_digest: str | None = None  # of the values that were refused


class SessionState(Struct, omit_defaults=True):
    cookies: list[Cookie] = []
    has_https: bool = False
    login: LoginState = msgspec.field(default_factory=LoginState)


_decode = msgspec.json.Decoder(SessionState).decode


def read_state(stored: str | None) -> SessionState:
    return _decode(stored) if stored else SessionState()
