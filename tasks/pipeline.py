"""The chain that each visit travels: fetch → parse → dedup → store, with render after parse if needed."""

import logging
from collections.abc import Sequence
from typing import Any

from celery import Task

from longline.core.queue_names import PARSE_QUEUE, RENDER_QUEUE, Ticket
from longline.pipeline.render.render_job import awaits_rendering
from longline.tasks.application import app, fetching, is_fetch_worker, processing, servers

log = logging.getLogger(__name__)


class Stage(Task):  # type: ignore[misc]
    def on_success(self, retval: Ticket | None, task_id: str, args: list[Any], kwargs: dict[str, Any]) -> None:
        log.debug("a stage has ended", extra={"task": self.name, **(retval or args[0])})

    def on_failure(self, exc: Exception, task_id: str, args: list[Any], kwargs: dict[str, Any], einfo: Any) -> None:
        (fetching() if is_fetch_worker() else processing()).abandon(args[0], exc)


def _fetch(task: Task, ticket: Ticket, others: Sequence[str] = ()) -> Ticket | None:
    request = task.request

    def branch(early: Ticket) -> None:
        if request.chain:
            *rest, following = request.chain
            app.signature(following).apply_async([early], chain=rest, parent_id=request.id, root_id=request.root_id)

    fetched = fetching().fetch(ticket, others, branch)
    if fetched is None:
        request.chain = None
    return fetched


def _parse(task: Task, ticket: Ticket) -> Ticket:
    parsed = processing().parse(ticket)
    if task.request.chain and awaits_rendering(servers(), ticket):
        task.request.chain.append(app.signature(RENDER_QUEUE))  # the last is the next
    return parsed


def _dedup(ticket: Ticket) -> Ticket:
    return processing().dedup(ticket)


def _store(ticket: Ticket) -> Ticket:
    return processing().store(ticket)


def _reprocess(ticket: Ticket) -> None:
    processing().reprocess(ticket)


def _publish(ticket: Ticket) -> None:
    from longline.runtime.publishing.range_errand import carry_out  # which fetch workers need not load

    carry_out(servers(), ticket["visit"])


# Not shared: Celery would otherwise add these to every other app in the process.
fetch = app.task(_fetch, name="longline.fetch", base=Stage, shared=False, bind=True)
parse = app.task(_parse, name="longline.parse", base=Stage, shared=False, bind=True)
dedup = app.task(_dedup, name="longline.dedup", base=Stage, shared=False)
store = app.task(_store, name="longline.store", base=Stage, shared=False)
reprocess = app.task(_reprocess, name="longline.reprocess", queue=PARSE_QUEUE, shared=False)
publish = app.task(_publish, name="longline.publish", queue=PARSE_QUEUE, shared=False)
