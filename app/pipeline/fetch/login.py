"""One attempt to log in: gets the form, sends it, and follows the answer. Each request waits its turn."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import NamedTuple

from longline.content.html.login_form import LoginForm
from longline.core.plain_text import one_line
from longline.core.urls.resolve import host_of, origin_of
from longline.core.urls.session_links import is_logout
from longline.net.fetch_error import FetchError
from longline.net.response import Response, is_transient
from longline.pipeline.fetch.pacer import FetchTools, Pacer, VisitClient
from longline.pipeline.fetch.responses import describe_status
from longline.pipeline.fetch.shutdown import Interrupted
from longline.pipeline.policies.block_lists import blocked
from longline.pipeline.policies.session_signs import is_login_page, location_of, page_of, shows_form

_MOST_HOPS = 10
_ACCEPT = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}


class LoginRefused(Exception):
    """The site was sent the credentials, and did not let us in."""


class LoginUnavailable(Exception):
    """The credentials were not judged. If it is `transient`, that may pass within seconds."""

    def __init__(self, detail: str, *, transient: bool = False, retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.transient = transient
        self.retry_after = retry_after


class _Post(NamedTuple):
    headers: dict[str, str]
    body: bytes


class LoginAttempt(ExitStack):
    """A login page on another host of the domain takes that host's lease, until the attempt ends."""

    def __init__(self, tools: FetchTools, pacer: Pacer, client: VisitClient, url: str) -> None:
        super().__init__()
        self._tools = tools
        self._own = pacer
        self._client = client
        self._url = url
        self._site = pacer.session.site
        self._state = pacer.session.login
        self._pacers = {pacer.visit.host.name: pacer}

    def make(self, fields: Mapping[str, str]) -> None:
        """Leaves in the session's state what it learnt. Raises LoginRefused, LoginUnavailable or Interrupted."""
        state, jar = self._state, self._site.jar
        state.active = state.proven = False
        page, form = self._get_form(fields)
        action = self._checked_action(page.url, form, fields)
        state.form_url, state.form_title = page.url, page_of(page).title
        state.form_fields, state.passwords = sorted(form.names & {*fields}), form.passwords
        self._own.session.load_credentials()  # it now knows which field is the password

        content_type, body = form.filled_in(fields)
        changes = jar.changes
        post = _Post({"Content-Type": content_type, "Origin": origin_of(page.url), "Referer": page.url}, body)
        first, *_ = answers = self._follow(action, post)
        landing = answers[-1]
        if first.status >= 400:
            _require_available(first)
            raise LoginRefused(f"it answered the form with {describe_status(first.status)}")
        has_form = shows_form(landing, state.form_fields, state.form_title)
        if has_form and (landing is first or is_login_page(landing.url, (self._url, page.url))):
            raise LoginRefused("it showed the form again")
        state.active, state.gave_cookies = True, jar.changes > changes and not has_form
        if landing.status == 200 and not has_form:
            state.proven = page_of(landing).offers_logout
            state.shows_logout |= state.proven
            if landing is not first and host_of(landing.url) == self._site.host:
                state.last_page = state.last_page or landing.url
        jar.pin_all()

    def _get_form(self, fields: Mapping[str, str]) -> tuple[Response, LoginForm]:
        jar = self._site.jar
        had_session = any(cookie.pinned and cookie.set_by for cookie in jar)
        page = self._follow(self._url)[-1]
        form = page_of(page).login_form(fields)
        if had_session and not (form and form.names & {*fields}) and not is_transient(page.status):
            jar.keep_only(lambda cookie: cookie.set_by is None)  # many sites hide the form from one who is logged in
            return self._get_form(fields)
        _require_available(page)
        if form is not None:
            return page, form
        if page.status >= 300 and (to := location_of(page)):
            raise LoginUnavailable(f"{self._url} redirects to {_bare(to)}, which must not be sent the password")
        if page.status >= 300:
            raise LoginUnavailable(f"{_bare(page.url)} gave {describe_status(page.status)}")
        raise LoginUnavailable(
            f"{_bare(page.url)} has no form with a password field; if a script draws it, use --cookies"
        )

    def _checked_action(self, page_url: str, form: LoginForm, fields: Mapping[str, str]) -> str:
        unknown, unfilled = sorted({*fields} - form.names), [name for name in form.blanks if name not in fields]
        if (unknown and unfilled) or not {*form.passwords} & {*fields}:
            lacking = f"no field {one_line(', '.join(unknown), 100)}, but " if unknown else ""
            wanted = one_line(", ".join(unfilled), 200) or "a password without a name"
            raise LoginUnavailable(f"the form at {_bare(page_url)} has {lacking}{wanted}: see --login-field")
        if not (form.posts and form.action):
            raise LoginUnavailable(f"the form at {_bare(page_url)} is not sent by POST; if by a script, use --cookies")
        if not self._may_get_password(form.action):
            raise LoginUnavailable(f"the form at {_bare(page_url)} would send the password to {origin_of(form.action)}")
        return form.action

    def _may_get_password(self, url: str) -> bool:
        """Only the origin that the user named, and the site's hosts over https."""
        return origin_of(url) == origin_of(self._url) or (url.startswith("https:") and self._is_ours(url))

    def _is_ours(self, url: str) -> bool:
        secure_enough = url.startswith("https:") or self._site.allows_http
        return bool(secure_enough) and host_of(url) in (self._site.host, self._site.login_host)

    def _follow(self, url: str, post: _Post | None = None) -> list[Response]:
        """The answers to a request and its redirects, as far as they stay within the site."""
        answers = []
        for _ in range(_MOST_HOPS):
            answers.append(response := self._send(url, post))
            to = location_of(response)
            if post and to and response.status in (307, 308):
                if not self._may_get_password(to):
                    raise LoginUnavailable(f"the form is redirected, password and all, to {origin_of(to)}")
                answers.pop()
            elif to and self._is_ours(to) and not (is_logout(to) or blocked(self._tools.settings(), to)):
                post = None
            else:
                return answers
            url = to
        raise LoginUnavailable(f"the login redirects more than {_MOST_HOPS} times")

    def _send(self, url: str, post: _Post | None) -> Response:
        settings, client = self._own.settings(), self._client
        if refusal := blocked(settings, url):
            raise LoginUnavailable(f"{_bare(url)} is blocked: {refusal.rule}")
        pacer = self._pacers.get(host_of(url)) or self._borrow(url)
        for other in self._pacers.values():
            if other is not pacer:
                other.free_slot()
                other.hold_lease(max(pacer.wait_needed(), 0) + client.deadline + settings.lease_seconds)
        try:
            with pacer.turn(client, url):
                if post:
                    return client.send("POST", url, _ACCEPT | post.headers, post.body, settings.max_page_bytes)
                return client.send("GET", url, _ACCEPT, None, settings.max_page_bytes)
        except FetchError as error:
            raise LoginUnavailable(f"{_bare(url)} gave no answer ({error})", transient=error.transient) from None

    def _borrow(self, url: str) -> Pacer:
        pacer = Pacer.borrow(self._tools, url, self._own.visit.batch_id)
        if not isinstance(pacer, Pacer):
            raise Interrupted(pause=max(pacer, 0.25))
        self._pacers[pacer.visit.host.name] = pacer
        self.callback(pacer.release)
        self._client.meet(pacer.visit.host)
        return pacer


def _require_available(response: Response) -> None:
    if is_transient(response.status):
        detail = f"{_bare(response.url)} gave {describe_status(response.status)}"
        raise LoginUnavailable(detail, transient=True, retry_after=response.retry_after())


def _bare(url: str) -> str:
    """A query may hold a token."""
    return one_line(url.partition("?")[0], 200)
