"""A host's session for the length of a lease: read from PostgreSQL with the lease, and saved when that ends."""

import msgspec
from msgspec import Struct

from longline.core.settings.host_access import FROM_ENVIRONMENT, NO_ACCESS, HostAccess, with_environment
from longline.core.urls.resolve import host_of
from longline.core.visit import Visit
from longline.net.concealment import is_distinctive, is_secret
from longline.net.cookies import CookieJar
from longline.net.session_state import SessionState, read_state
from longline.net.site_session import SiteSession
from longline.state.host_sessions import SavedSession


class _Stored(Struct, frozen=True):
    edition: int = 0
    age: float | None = None
    access: HostAccess | None = None
    state: str | None = None
    trouble: str | None = None


_NOTHING_STORED = _Stored()
_decode = msgspec.json.Decoder(_Stored).decode


class HostSession:
    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self._stored = _decode(visit.host.session) if visit.host.session else _NOTHING_STORED
        self.access = self._stored.access or NO_ACCESS
        self.changed_before = self._stored.age  # seconds since a user changed what the host's pages may give
        self.trouble = self._stored.trouble
        state = read_state(self._stored.state)
        self.login = state.login
        self.site = SiteSession(visit.host.name, CookieJar(state.cookies), has_credentials=bool(self.access))
        if self.access.login:
            self.site.login_host = host_of(self.access.login)
        if scheme := self.access.scheme or (self.access.login or "").partition(":")[0]:
            self.site.allows_http = scheme == "http"
        elif state.has_https:
            self.site.allows_http = False

    def load_credentials(self) -> dict[str, str]:
        """Gives the login's fields. Raises UnsetVariable."""
        given = self.access
        fields, self.site.headers = with_environment(given.fields), with_environment(given.headers)
        self.site.add_secrets(
            value
            for name, value in fields.items()
            if is_secret(name, value) or (name in self.login.passwords and is_distinctive(value))
        )
        for name, value in self.site.headers.items():
            if name.lower() == "cookie":
                pairs = [pair.strip().partition("=")[::2] for pair in value.split(";")]
            else:  # less a word such as Bearer
                pairs = [
                    ("key" if given.headers[name].startswith(FROM_ENVIRONMENT) else name, value.rpartition(" ")[2])
                ]
            self.site.add_secrets(secret for label, secret in pairs if is_secret(label, secret))
        return fields

    def to_save(self) -> SavedSession | None:
        """None if nothing has changed, as for most visits."""
        if not (self._stored.state or self.access or self.site.jar.received):
            return None
        has_https = self.site.allows_http is False and not (self.access.scheme or self.access.login)
        state = msgspec.json.encode(SessionState(list(self.site.jar), has_https, self.login)).decode()
        # One with trouble is always offered: whoever saves it must learn if the user has mended that meanwhile.
        if state == self._stored.state and self.trouble is self._stored.trouble is None:
            return None
        return SavedSession(self._visit.token, self._visit.host.id, self._stored.edition, state, self.trouble)
