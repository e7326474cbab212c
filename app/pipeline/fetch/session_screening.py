"""What a host's credentials mean for a visit's URLs, before any is requested."""

from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Engine

from longline.core.fetch_results import NotRequested
from longline.core.reasons import Reason
from longline.core.urls.session_links import is_logout
from longline.core.visit import Validators, VisitUrl
from longline.pipeline.fetch.host_session import HostSession
from longline.pipeline.policies.link_rules import LOGOUT_RULE
from longline.state.host_sessions import logout_links_among


def logout_links(engine: Engine, session: HostSession, targets: Sequence[VisitUrl]) -> dict[str, NotRequested]:
    """Those that got into the frontier before the credentials were given, or by a stored link, which has no text."""
    if not session.access:
        return {}
    linked = [target for target in targets if target.parent]
    with engine.connect() as connection:
        known = logout_links_among(connection, [target.id for target in linked])
    found = (target for target in linked if target.id in known or is_logout(target.url))
    return {target.id: NotRequested(Reason.LOGOUT, LOGOUT_RULE, target=target) for target in found}


def with_new_rights(session: HostSession, targets: list[VisitUrl]) -> list[VisitUrl]:
    """A page that was fetched before the credentials or `--ignore` changed is fetched anew, and without conditions."""
    if (since := session.changed_before) is None:
        return targets
    return [
        replace(target, fresh_enough=False, previous=replace(target.previous, validators=Validators()))
        if target.previous and target.previous.age > since and target.previous.status  # one that was purged has none
        else target
        for target in targets
    ]
