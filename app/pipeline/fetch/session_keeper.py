"""Keeps a visit logged in, and keeps what the site tells a stranger from being taken for a URL's answer.

A 403 or a redirect may be the end of the session, or just what the URL gives. One more request tells which: to a URL
that is known to be private. Only where none is known does it take a new login to find out.
"""

import hashlib
import time
from collections.abc import Callable
from typing import NoReturn

from longline.core.errors import LonglineError
from longline.core.reasons import Reason
from longline.core.settings.host_access import UnsetVariable
from longline.net.concealment import is_session_cookie
from longline.net.cookies import CookieJar
from longline.net.fetch_error import FetchError
from longline.net.response import Response, is_transient
from longline.pipeline.fetch.login import LoginAttempt, LoginRefused, LoginUnavailable
from longline.pipeline.fetch.pacer import FetchTools, Pacer, VisitClient
from longline.pipeline.fetch.responses import describe_status
from longline.pipeline.fetch.shutdown import Interrupted
from longline.pipeline.policies.block_lists import blocked
from longline.pipeline.policies.session_signs import Sign, is_login_page, offers_login, page_of, sign_in

MOST_REFUSALS = 3  # sites commonly lock an account after five
_IDLE_SECONDS = 1200.0  # after which servers commonly forget a session, and some then just show less
_FUTILE_SECONDS = 300.0  # after a login that made no difference, a doubtful answer is believed for this long
_NO_RIGHT = " even after a login: the account may not see it"


class LoginFailed(Interrupted):
    """The host's health says why, and for how long it is left alone."""


class NoAnswer(LonglineError):
    """What came is not the URL's own answer. If it is `undecided`, the URL must be asked for again."""

    def __init__(
        self,
        reason: Reason,
        detail: str,
        status: int | None = None,
        *,
        undecided: bool = False,
        is_login_page: bool = False,
    ) -> None:
        super().__init__(detail)
        self.reason = reason
        self.status = status
        self.undecided = undecided
        self.is_login_page = is_login_page


class SessionKeeper:
    """For one lease. It has the client send the host's cookies and credentials."""

    def __init__(self, tools: FetchTools, pacer: Pacer, client: VisitClient) -> None:
        self._tools = tools
        self._pacer = pacer
        self._client = client
        self._session = pacer.session
        self._state = pacer.session.login
        self._login = pacer.session.access.login
        self._fields: dict[str, str] | None = None
        self._just_logged_in = False
        client.use(pacer.session.site)

    def require_credentials(self) -> None:
        """Before any request. Raises LoginFailed if they are missing, or have been refused too often."""
        if self._fields is not None or not self._session.access:
            return
        state, session = self._state, self._session
        try:
            self._fields = session.load_credentials()
        except UnsetVariable as error:
            self._fail(str(error), parks=True)
        if state.refusals and state.refused_digest != self._digest():  # mended in the environment
            state.refusals, state.active = 0, False
        if state.refusals >= MOST_REFUSALS:
            self._fail(self._refusal_message("it was tried before"), parks=True, unless_told=True)
        if not state.refusals and (state.active or not self._login):
            session.trouble = None
        lapsed = any(one.pinned and one.expired and is_session_cookie(one) for one in session.site.jar)
        if not session.access.cookies and (lapsed or (self._pacer.visit.host.idle_for or 0) > _IDLE_SECONDS):
            state.active = False

    def enter(self) -> None:
        """Logs in, unless there is a session."""
        self.require_credentials()
        if self._login and not self._state.active:
            self._log_in()

    def fetch(self, url: str, send: Callable[[], Response], *, is_page: bool, was_document: bool = False) -> Response:
        """Calls `send`, and again after a new login if need be. Raises NoAnswer or LoginFailed."""
        if not self._login:
            return send()
        self.enter()
        fresh, self._just_logged_in = self._just_logged_in, False
        (response, sign), state = self._ask(send), self._state
        if not self._client.has_session_for(url):
            return response
        if sign is None or (sign is Sign.MISSING and not was_document):
            if is_page and response.status in (200, 304):
                state.last_page = url
            return response
        is_login = is_login_page(url, self._login_urls())
        alive = self._is_alive()
        if not (alive or fresh):
            if alive is None and not self._is_worth_a_login(sign, is_login, was_document):
                return self._judged(response, sign, is_login)
            self._log_in()
            self._just_logged_in = False
            response, sign = self._ask(send)
            if sign is None:
                if response.status in (200, 304):
                    self._note_proof(url if is_page else state.private_url or url)
                return response
            alive = self._is_alive()
        if alive is False:
            self._find_why_it_ended()
        elif alive is None:
            state.futile_at = time.time()
            doubted = sign.names_the_login or (sign is Sign.FORBIDDEN and not state.gave_cookies)
            if doubted and is_page and not (is_login or state.proven):
                self._doubt(f"after the login, a page still {sign.value}")
        return self._judged(response, sign, is_login)

    def _ask(self, send: Callable[[], Response]) -> tuple[Response, Sign | None]:
        jar = self._session.site.jar
        held = {cookie.name for cookie in jar if cookie.pinned and is_session_cookie(cookie)}
        response = send()
        return response, self._sign(response) or (Sign.COOKIE_TAKEN if held - {one.name for one in jar} else None)

    def _judged(self, response: Response, sign: Sign, is_login: bool) -> Response:
        if sign is Sign.SENT_TO_LOGIN:
            raise NoAnswer(Reason.LOGIN, f"it redirects to the login page{_NO_RIGHT}", response.status)
        if sign is Sign.FORM and is_login:
            raise NoAnswer(Reason.LOGIN, "it is the login page", response.status, is_login_page=True)
        if sign is Sign.FORM and page_of(response).title == self._state.form_title:
            raise NoAnswer(Reason.LOGIN, f"it shows the login page{_NO_RIGHT}", response.status)
        return response

    def _is_worth_a_login(self, sign: Sign, is_login: bool, was_document: bool) -> bool:
        if sign.names_the_login and not is_login:
            return True
        return time.time() - self._state.futile_at > _FUTILE_SECONDS and (was_document or sign is not Sign.ELSEWHERE)

    def _find_why_it_ended(self) -> None:
        """A new session fails on the private URL: the last request ended it, or that URL is gone, or it never began."""
        state, private_url = self._state, self._state.private_url
        if not state.refusals:
            self._log_in()
            if self._is_alive():
                raise NoAnswer(Reason.LOGOUT, "asking for it ended the session")
        state.private_url = None
        if not (self._is_alive() or state.proven):
            state.private_url, state.active = private_url, False
            self._doubt("after the login, private pages are still refused")

    def _is_alive(self) -> bool | None:
        """None if no private URL is known."""
        state = self._state
        if state.private_url is None and (page := state.last_page):
            state.last_page = None
            if self._is_refused(page, CookieJar()):
                state.private_url = page
        if state.private_url is None or (refused := self._is_refused(state.private_url, None)) is None:
            return None
        if not refused:
            self._note_proof(state.private_url)
        return not refused

    def _is_refused(self, url: str, jar: CookieJar | None) -> bool | None:
        """With the session's cookies, or with another jar. None if it may no longer be asked for."""
        if blocked(self._tools.settings(), url):
            return None
        with self._pacer.turn(self._client, url):
            response = self._client.get(url, cookies=jar)
        if is_transient(response.status):
            if (wait := response.retry_after()) is not None or response.status == 429:
                self._pacer.health.asked_to_wait(wait or 0, f"HTTP {response.status} with Retry-After")
            self._state.private_url = None  # another is found, should this one stay broken
            detail = f"the session cannot be checked: {describe_status(response.status)}"
            raise FetchError(Reason.LOGIN, detail, transient=True)
        return self._sign(response) is not None

    def _sign(self, response: Response) -> Sign | None:
        state, urls = self._state, self._login_urls()
        if sign := sign_in(response, urls, state.form_fields or self._session.access.fields, state.form_title):
            return sign
        return Sign.LOGIN_LINK if state.shows_logout and offers_login(response, urls) else None

    def _login_urls(self) -> list[str]:
        return [url for url in (self._login, self._state.form_url) if url]

    def _note_proof(self, private_url: str | None) -> None:
        self._state.proven, self._state.private_url = True, private_url
        self._state.refusals, self._state.refused_digest, self._session.trouble = 0, None, None

    def _log_in(self) -> None:
        assert self._login and self._fields is not None
        try:
            with LoginAttempt(self._tools, self._pacer, self._client, self._login) as attempt:
                attempt.make(self._fields)
        except LoginRefused as refusal:
            self._count_refusal(str(refusal))
            raise LoginFailed from None
        except LoginUnavailable as trouble:
            self._fail(f"cannot log in: {trouble}", parks=not trouble.transient, at_least=trouble.retry_after or 0.0)
        self._just_logged_in = True
        if self._state.proven:
            self._note_proof(self._state.private_url)
        elif not self._state.refusals:
            self._session.trouble = None

    def _doubt(self, cause: str) -> NoReturn:
        """The account may only lack the right to this URL, so others get their turn before it is tried again."""
        self._count_refusal(cause)
        raise NoAnswer(Reason.LOGIN, cause, undecided=True)

    def _count_refusal(self, cause: str) -> None:
        state = self._state
        state.refusals, state.refused_digest = state.refusals + 1, self._digest()
        self._session.trouble = self._refusal_message(cause)
        self._pacer.health.cannot_log_in(self._session.trouble, parks=state.refusals >= MOST_REFUSALS)

    def _refusal_message(self, cause: str) -> str:
        tries, host = self._state.refusals, self._session.site.host
        if tries < MOST_REFUSALS:
            return f"the login was refused ({cause}), and will be tried again"
        return (
            f"the login was refused {tries} times ({cause}), and is not tried again: check the user name and password, "
            f"and mend them with `longline hosts set {host} --login-field NAME=VALUE`"
        )

    def _fail(self, detail: str, *, parks: bool, at_least: float = 0.0, unless_told: bool = False) -> NoReturn:
        self._session.trouble = detail = (unless_told and self._session.trouble) or detail
        self._pacer.health.cannot_log_in(detail, parks=parks, at_least=at_least)
        raise LoginFailed

    def _digest(self) -> str:
        """Too short to give away a password in the environment, which is not meant to be in the database."""
        values, salt = repr(sorted((self._fields or {}).items())).encode(), self._session.site.host.encode()
        return hashlib.pbkdf2_hmac("sha256", values, salt, 100_000).hex()[:6]
