"""Takes back the visits that will never end, and gives up on hosts that never answer."""

from collections.abc import Collection

from sqlalchemy import Connection

from longline.core.reasons import Reason
from longline.core.states import State
from longline.state import batch_urls, frontier, host_queues, hosts, requisites, visits
from longline.state.batch_urls import Refused
from longline.state.requisites import RequisiteCheck
from longline.state.visits import VisitStage


def reclaim(connection: Connection, tokens: Collection[str], *, early: bool = False, count: bool = True) -> None:
    """Returns the visits' URLs to the frontier.

    `early` does not wait for the expiry, and is safe only once the holder is known to have stopped. `count` holds
    the loss against the URLs, in case one of them caused it.
    """
    if not (lost := visits.take_back(connection, tokens, early=early)):
        return
    begun = [visit for visit in lost if count and visit.stage is not VisitStage.SENT]
    frontier.count_lost_visit(connection, ((url, visit.queue.batch) for visit in begun for url in visit.urls))
    hosts.revoke(connection, ((one.queue.host, one.token, one.stage is VisitStage.FETCHING) for one in lost))
    host_queues.wake(connection, (visit.queue for visit in lost))


def reclaim_all(connection: Connection, *, count: bool) -> None:
    """For when no worker at all is alive. A dead worker's last transaction may still be ending, so this waits."""
    reclaim(connection, visits.lock_all(connection), early=True, count=count)


def reclaim_from(connection: Connection, holder: str) -> None:
    """For a process that has died."""
    reclaim(connection, visits.lock_held_by(connection, holder), early=True)


def recall_unstarted(connection: Connection) -> int:
    """Takes back the visits that no worker has begun, and says how many others are under way."""
    reclaim(connection, visits.lock_unstarted(connection), early=True, count=False)
    return len(visits.all_tokens(connection))


def give_up_dead_hosts(connection: Connection, patience: float) -> None:
    """A host that has failed for longer than our patience takes its queued URLs with it, and then starts afresh."""
    for host, trouble in hosts.reset_dead(connection, patience).items():
        while dropped := frontier.remove_some_of_host(connection, host):
            for batch in {batch for _, batch in dropped}:
                failed = [Refused(url, Reason.DEAD_HOST, trouble, State.FAILED) for url, of in dropped if of == batch]
                batch_urls.refuse(connection, batch, failed)
                requisites.refuse(
                    connection, batch, [RequisiteCheck(one.id, one.state, one.reason, trouble) for one in failed]
                )
