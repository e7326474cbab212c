"""Shows a page's scripts the cookies that a browser would, on a host whose answers keep no Set-Cookie."""

from msgspec.structs import replace
from sqlalchemy import Engine

from longline.core.settings.model import Settings
from longline.core.urls.resolve import host_of
from longline.net.browser.browser_messages import Answer, Rendered
from longline.net.concealment import masked, secrets_in
from longline.net.cookies import Cookie
from longline.net.request_target import Target
from longline.net.session_state import read_state
from longline.state import host_sessions


def cookies_for_scripts(engine: Engine, url: str, settings: Settings) -> list[Cookie]:
    """Such as a CSRF token. The others never reach the browser: a fetch worker adds them to its requests."""
    if not settings.controls.has_credentials(host_of(url)):
        return []
    with engine.connect() as connection:
        cookies, target = read_state(host_sessions.state_of(connection, host_of(url))).cookies, Target.parse(url)
    return [cookie for cookie in cookies if cookie.matches(target) and not cookie.http_only]


def with_cookies(page: Answer, cookies: list[Cookie]) -> Answer:
    lines = [f"{cookie.pair}; Path={cookie.path}{'; Secure' * cookie.secure}" for cookie in cookies]
    return replace(page, headers=[*page.headers, *(("Set-Cookie", line) for line in lines)])


def without_secrets(rendered: Rendered, cookies: list[Cookie]) -> Rendered:
    """A script may have written one into the page, or into a URL."""
    if not (secrets := secrets_in(cookies)):
        return rendered
    missed = [(masked(url, secrets, "x"), answer) for url, answer in rendered.missed]
    went_to = rendered.went_to and masked(rendered.went_to, secrets, "x")
    return replace(rendered, html=masked(rendered.html, secrets, "x"), went_to=went_to, missed=missed)
