"""How the transaction that stores a visit begins, and how the visit's URLs leave the frontier."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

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


@dataclass(frozen=True, slots=True)
class EndedVisit:
    """One visit, or coalesced visits of one batch and kind, each to a host of its own."""

    queues: set[HostQueue]
    kind: Work
    rules: BatchRules
    settings: Settings  # of its batch
    results: list[ParseResult]
    proposals: Sequence[Fold]


def end_visit(
    connection: Connection, token: str, results: Iterable[ParseResult], proposals: Sequence[Fold], settings: Settings
) -> EndedVisit | None:
    """None if it is stored already, or was given to another worker. Of coalesced visits, that may befall some."""
    if not (queues := visits.end(connection, token)):
        return None
    (_, batch, kind), own_hosts = next(iter(queues)), {queue.host for queue in queues}
    own = [result for result in results if host_id_of(result.target.id) in own_hosts]
    rules = read_rules(connection, batch)
    return EndedVisit(queues, kind, rules, for_batch(settings, rules.settings), own, proposals)


def dequeue(connection: Connection, batch: int, results: Sequence[ParseResult]) -> None:
    frontier.remove(connection, batch, [one.target.id for one in results if not isinstance(one, Deferred)])
    frontier.defer(connection, batch, [one for one in results if isinstance(one, Deferred)])


def by_host(items: Iterable[_Item]) -> dict[int, list[_Item]]:
    """In the order in which rows of hosts are locked."""
    groups = defaultdict(list)
    for item in items:
        groups[item.target.id[:16]].append(item)
    return {host_id_of(digits): groups[digits] for digits in sorted(groups, key=host_id_of)}
