"""Changes a host's credentials and what is ignored on it, and queues what may now turn out otherwise."""

from typing import NamedTuple

from sqlalchemy import Connection

from longline.core.errors import UsageError
from longline.core.reasons import Reason
from longline.core.settings.host_access import HostAccess
from longline.core.states import Work
from longline.core.urls.keys import host_id
from longline.net.session_state import LoginState, SessionState, read_state
from longline.pipeline.frontier import wall_probes
from longline.pipeline.frontier.access_options import AccessChange
from longline.pipeline.frontier.requeue import bring_back
from longline.state import frontier, host_pages, host_queues, host_sessions, hosts
from longline.state.db.engine import as_json
from longline.state.host_pages import PageKind
from longline.state.host_rules import change_rule, locked_rule


class Affected(NamedTuple):
    """A host's URLs that a change bears on."""

    pages: set[PageKind]
    skipped_for: set[Reason]


def change_access(connection: Connection, host: str, change: AccessChange) -> Affected:
    affected, rule = Affected(set(), set()), locked_rule(connection, host)
    hosts.add(connection, {host_id(host): f"http://[{host}]/" if ":" in host else f"http://{host}/"})
    if change.ignored is not None:
        change_rule(connection, host, ignored=change.ignored)
        _note_ignored(affected, set(rule.ignored.split(",")), set(change.ignored.split(",")))
    if change.of_credentials:
        old, stored = host_sessions.lock(connection, host)
        new = _changed(old, change)
        edition = host_sessions.change(connection, host, new, as_json(_state_after(read_state(stored), new, change)))
        # A stranger may have been given another robots.txt, or none.
        change_rule(connection, host, credentials=edition if new else 0, robots_edition=rule.robots_edition + 1)
        host_queues.wake_hosts(connection, hosts.forget_login_trouble(connection, [host_id(host)]))
        if new:
            same_account = (old.login, bool(old.cookies), old.headers.keys()) == (
                new.login,
                bool(new.cookies),
                new.headers.keys(),
            )
            affected.pages.add(PageKind.KEPT_OUT if same_account else PageKind.ANY)
            affected.skipped_for.update((Reason.LOGIN, Reason.ROBOTS))
        elif old:
            affected.skipped_for.update((Reason.LOGIN, Reason.LOGOUT))
    return affected


def queue_again(connection: Connection, host: str, affected: Affected) -> None:
    """In every batch. The first to reach a page fetches it, and the others follow its links."""
    if affected.pages:
        host_sessions.outdate_pages(connection, host)
        wall_probes.try_host_again(connection, host_id(host))
        by_batch = host_pages.reached_by_batch(connection, host_id(host), affected.pages)
        work = {batch: [(link, Work.WALK) for link in links] for batch, links in by_batch.items()}
        host_queues.wake(connection, [one for batch in work for one in frontier.add(connection, batch, work[batch])])
    for reason in sorted(affected.skipped_for):
        bring_back(connection, host_id(host), reason)


def _note_ignored(affected: Affected, old: set[str], new: set[str]) -> None:
    if "robots" in new:
        affected.skipped_for.update((Reason.ROBOTS, Reason.ROBOTS_UNAVAILABLE))
    if "nofollow" in new:
        affected.pages.add(PageKind.WITH_NOFOLLOW_LINKS)
    if "noindex" in new:
        affected.pages.add(PageKind.NOINDEX)
    elif "noindex" in old:
        affected.pages.add(PageKind.DOCUMENT)


def _changed(old: HostAccess, change: AccessChange) -> HostAccess:
    login = old.login if change.login is None else change.login or None
    fields = {name: value for name, value in ((old.fields if login else {}) | change.fields).items() if value}
    if fields and not login:
        raise UsageError("--login-field needs --login, the URL of the page with the form")
    if login and not fields:
        raise UsageError("--login needs a --login-field NAME=VALUE for each field to fill in, such as the password")
    replaced = {name.lower() for name in change.headers}
    kept = {name: value for name, value in old.headers.items() if name.lower() not in replaced}
    headers = {
        name: value for name, value in (({} if change.drops_headers else kept) | change.headers).items() if value
    }
    cookies = old.cookies if change.cookies is None else len(change.cookies)
    return HostAccess(login, fields, headers, cookies, change.scheme or (None if change.login else old.scheme))


def _state_after(state: SessionState, new: HostAccess, change: AccessChange) -> SessionState:
    """The site's own cookies go, as they may hold the session of other credentials."""
    given = [cookie for cookie in state.cookies if cookie.set_by is None] if change.cookies is None else change.cookies
    return SessionState(given, state.has_https and bool(new), LoginState(active=bool(new.login and change.cookies)))
