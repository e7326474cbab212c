"""WebSub's tasks: beat's look at what is due, and a fetch worker's requests to one hub. They carry only a host name."""

from longline.runtime.broker import CHORE_QUEUE, direct_queue, shared_queue_of
from longline.runtime.roster import Roster, owner_of
from longline.tasks.application import app, fetching, servers


def _websub() -> None:
    from longline.websub.tick import tick

    hosts = tick(servers())
    workers = Roster(servers().redis, servers().prefix).live() if hosts else []
    for host in hosts if workers else ():
        queue = direct_queue(shared_queue_of(owner_of(host, workers).name))
        hub.apply_async([host], queue=queue, declare=[], expires=10, retry=False)


def _hub(host: str) -> None:
    fetching().hubs.attend(host)


websub = app.task(_websub, name="longline.websub", queue=CHORE_QUEUE, acks_late=False, shared=False)
hub = app.task(_hub, name="longline.hub", acks_late=False, shared=False)
