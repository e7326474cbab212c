"""The dispatcher's side of the broker: the messages that it sends, and those that still wait."""

from collections.abc import Iterable, Sequence
from typing import cast

import msgspec

from longline.core.queue_names import (
    PARSE_QUEUE,
    PERIODIC_QUEUE,
    PROCESS_QUEUES,
    RENDER_QUEUE,
    SMALL_PAGES,
    Ticket,
)
from longline.pipeline.frontier.leasing import Lease
from longline.runtime.celery_config import GuestCelery, celery_config, direct_queue
from longline.runtime.servers import Servers

_FEWEST_IN_GROUP = 4  # a small crawl shows each of its visits in Flower
_MOST_IN_GROUP = 50
_GROUPS_A_WORKER = 10  # at least, so that one need not wait long for room


class _Envelope(msgspec.Struct):
    """A message as Kombu keeps it in a Redis list. The body is plain JSON, as `celery_config` turns base64 off."""

    body: str


# Kombu has no way to look at a message without taking it, and its decoding takes some 13 times as long as this.
_ENVELOPE = msgspec.json.Decoder(_Envelope)
_TASK_BODY = msgspec.json.Decoder(tuple[tuple[Ticket], msgspec.Raw, msgspec.Raw])  # Celery's args, kwargs and embed


def in_groups(leases: Sequence[Lease], capacity: int) -> list[Sequence[Lease]]:
    """The visits for one queue. A message costs as much as three requests, so small ones share theirs."""
    small = [lease for lease in leases if lease.pages <= SMALL_PAGES]
    size = min(_MOST_IN_GROUP, capacity // _GROUPS_A_WORKER)
    if min(len(small), size) < _FEWEST_IN_GROUP:
        return [[lease] for lease in leases]
    alone: list[Sequence[Lease]] = [[lease] for lease in leases if lease.pages > SMALL_PAGES]
    return alone + [small[start : start + size] for start in range(0, len(small), size)]


class Sender:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers
        self._celery = GuestCelery()
        self._celery.conf.update(celery_config(servers.redis_url, servers.prefix))
        # As Celery sends a chain: the tasks that follow the first, last one first.
        self._rest_of_chain = [self._celery.signature(name) for name in reversed(PROCESS_QUEUES)]

    def fetch(self, groups: Iterable[tuple[str, Sequence[Lease]]]) -> None:
        """A chain for each group, on its queue."""
        with self._celery.producer_or_acquire() as producer, producer.batch():
            for queue, (first, *others) in groups:
                pages = first.pages + sum(other.pages for other in others)
                ticket = Ticket(batch=first.batch, host=first.host, pages=pages, visit=first.token)
                if others:
                    ticket["hosts"] = 1 + len(others)
                self._celery.send_task(
                    "longline.fetch",
                    [ticket],
                    {"others": [other.token for other in others]} if others else {},
                    argsrepr=repr([ticket]),
                    kwargsrepr="{}",
                    chain=self._rest_of_chain,
                    task_id=first.token,
                    queue=direct_queue(queue),
                    declare=[],
                    producer=producer,
                    add_to_parent=False,
                    ignore_result=True,
                    retry=False,
                )

    def render(self, ticket: Ticket) -> None:
        rest, queue = self._rest_of_chain[:-1], direct_queue(RENDER_QUEUE)
        self._celery.send_task(
            RENDER_QUEUE, [ticket], chain=rest, root_id=ticket["visit"], queue=queue, ignore_result=True, retry=False
        )

    def errand(self, task: str, ticket: Ticket) -> None:
        self._celery.send_task(task, [ticket], queue=direct_queue(PARSE_QUEUE), ignore_result=True, retry=False)

    def periodic(self, name: str) -> None:
        self._celery.send_task(name, queue=PERIODIC_QUEUE, expires=10, ignore_result=True, retry=False)

    def waiting_visits(self, queues: Sequence[str]) -> set[str]:
        """The visits whose message waits in one of these queues. Coalesced visits go by the first one's token."""
        with self._servers.redis.pipeline() as pipe:
            for name in queues:
                pipe.lrange(self._servers.prefix + name, 0, -1)
            found = cast(list[list[bytes]], pipe.execute())
        return {token for queue in found for message in queue if (token := _visit_of(message))}

    def close(self) -> None:
        self._celery.close()


def _visit_of(message: bytes) -> str | None:
    """No header names it: each stage has its own task id, and visits that were fetched together share a root id."""
    try:
        (ticket,), _, _ = _TASK_BODY.decode(_ENVELOPE.decode(message).body)
    except ValueError:  # not a stage's message: a task that is sent without a queue lands among them
        return None
    return ticket["visit"]
