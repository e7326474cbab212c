"""How the transaction that stores a visit begins, and how the visit's URLs leave the frontier."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from sqlalchemy import Connection

from longline.core.batch import BatchRules
from longline.core.fetch_results import Deferred, UrlResult
from longline.core.parse_results import Fold, LinkSource, ParseResult
from longline.core.settings.batch_settings import for_batch
from longline.core.settings.model import Settings
from longline.core.states import Work
from longline.core.urls.keys import host_id_of
from longline.state import frontier, visits
from longline.state.batches import read_rules
from longline.state.host_queues import HostQueue

_Item = TypeVar("_Item", bound=UrlResult | LinkSource)


class Arrival(NamedTuple):
    token: str
    results: Sequence[ParseResult]
    proposals: Sequence[Fold]


@dataclass(frozen=True, slots=True)
class EndedVisit:
    """One visit, or several of one batch and kind."""

    queues: set[HostQueue]
    kind: Work
    rules: BatchRules
    settings: Settings  # of its batch
    results: list[ParseResult]
    proposals: list[Fold]


def end_visits(connection: Connection, arrivals: Sequence[Arrival], settings: Settings) -> list[EndedVisit]:
    """One for each batch and kind, without the visits that are stored already or were given to another worker."""
    ended, groups = visits.end(connection, (one.token for one in arrivals)), dict[tuple[int, Work], EndedVisit]()
    for arrival in arrivals:
        if not (queues := ended.pop(arrival.token, None)):
            continue
        (_, batch, kind), own_hosts = next(iter(queues)), {queue.host for queue in queues}
        if (group := groups.get((batch, kind))) is None:
            rules = read_rules(connection, batch)
            group = groups[batch, kind] = EndedVisit(set(), kind, rules, for_batch(settings, rules.settings), [], [])
        group.queues.update(queues)
        group.results.extend(one for one in arrival.results if host_id_of(one.target.id) in own_hosts)
        group.proposals.extend(arrival.proposals)
    return [groups[key] for key in sorted(groups)]


def dequeue(connection: Connection, batch: int, results: Sequence[ParseResult]) -> None:
    frontier.remove(connection, batch, [one.target.id for one in results if not isinstance(one, Deferred)])
    frontier.defer(connection, batch, [one for one in results if isinstance(one, Deferred)])


def by_host(items: Iterable[_Item]) -> dict[int, list[_Item]]:
    """In the order in which rows of hosts are locked."""
    groups = defaultdict(list)
    for item in items:
        groups[item.target.id[:16]].append(item)
    return {host_id_of(digits): groups[digits] for digits in sorted(groups, key=host_id_of)}
