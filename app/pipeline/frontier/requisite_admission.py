"""Notes what pages need, and queues what of it is due. The caller must wake the queues that it is given."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection

from longline.core.batch import BatchRules, FoundLink
from longline.core.reasons import Reason
from longline.core.requisites import MOST_LEVELS, Needs, Role, requisite_id
from longline.core.settings.model import LONGEST_URL, Settings
from longline.core.states import State, Work
from longline.core.urls.keys import host_id_of, url_id
from longline.core.urls.resolve import origin_of
from longline.pipeline.frontier.link_refusals import refused_by_plugins
from longline.pipeline.policies.link_rules import judge_requisite
from longline.state import frontier, hosts, requisite_uses, requisites, runs
from longline.state.frontier import UnrankedWork
from longline.state.host_queues import HostQueue
from longline.state.requisite_uses import Use, User
from longline.state.requisites import NewRequisite, RequisiteCheck

_NEVER = 2**31 - 1  # a place beyond any limit


class Needy(NamedTuple):
    """A page or a requisite, with what it was found to need."""

    id: str
    needs: Needs
    at: datetime
    root: str | None  # the page that it is, or that brought it
    level: int = 0
    whole: bool = True  # it needs nothing else any more


def robots_of(url: str) -> Needs:
    return {origin_of(url) + "/robots.txt": Role.ROBOTS}


def checked_since(connection: Connection, batch: int, settings: Settings, *, late: bool = False) -> datetime:
    """What was checked since is not asked for again, however many pages need it. `late` work may outlast its run."""
    return runs.began_within(connection, batch, settings.recrawl_shortest, even_if_ended=late)


def note_needs(connection: Connection, found: Sequence[Needy], settings: Settings, since: datetime) -> None:
    """A requisite's own needs count against the limit of its page, or sheets could bring sheets without end."""
    roots = {one.root for one in found if one.level and one.root and len(one.needs) > 1}
    brought = Counter(requisites.count_brought(connection, roots, since) if roots else {})
    wanted: dict[str, NewRequisite] = {}
    uses: dict[tuple[str, str], Use] = {}
    for user in found:
        place = brought[user.root or ""] if user.level else 0
        for url, role in list(user.needs.items())[: settings.max_links]:
            if (key := requisite_id(url)) == user.id:
                continue
            own = _NEVER if user.level >= MOST_LEVELS else -1 if role is Role.ROBOTS else place
            place += role is not Role.ROBOTS
            state = (State.QUEUED, None) if own < settings.max_requisites else (State.SKIPPED, Reason.TOO_MANY)
            if key not in wanted or wanted[key].reason:
                wanted[key] = NewRequisite(key, url_id(url), url[: LONGEST_URL + 1], role, user.root, *state)
            uses[user.id, key] = Use(user.id, key, user.level > 0, own, user.at)
        if user.level and user.root:
            brought[user.root] = place
    requisites.add(connection, wanted)
    requisite_uses.end_others(connection, {one.id: one.at for one in found if one.whole}, list(uses.values()))
    requisite_uses.add(connection, list(uses.values()))


def queue_due(
    connection: Connection, rules: BatchRules, settings: Settings, users: Sequence[User], since: datetime
) -> set[HostQueue]:
    unlimited = rules.max_pages is None and rules.max_pages_per_host is None and rules.scope != "any"
    due = requisite_uses.due(connection, rules.id, users, since, settings.max_requisites, unlimited=unlimited)
    refused = {one.id: refusal for one in due if (refusal := judge_requisite(rules, settings, one.url, one.role))}
    links = [FoundLink(one.id, one.url, 0, one.id) for one in due if one.id not in refused]
    refused |= refused_by_plugins(connection, rules, settings, links, {})
    checks = [RequisiteCheck(key, State.SKIPPED, one.reason, one.rule) for key, one in refused.items()]
    requisites.refuse(connection, rules.id, checks)
    if not (due := [one for one in due if one.id not in refused]):
        return set()
    hosts.add(connection, {host_id_of(one.id): one.url for one in due})
    work = [UnrankedWork(one.id, rules.id, Work.REQUISITE, one.level, int(one.role is Role.FILE), since) for one in due]
    return set(frontier.add_unranked(connection, work))
