"""Rendering's tasks: a visit's way through a browser, and a fetch worker's request on that browser's behalf."""

from functools import cache
from typing import TYPE_CHECKING

from celery import Task

from longline.core.queue_names import RENDER_QUEUE, Ticket
from longline.runtime.celery_config import direct_queue
from longline.tasks.application import app, fetching, servers
from longline.tasks.pipeline import Stage

if TYPE_CHECKING:
    from longline.pipeline.render.render_stage import RenderStage


@cache
def _rendering() -> "RenderStage":
    from longline.pipeline.render.render_stage import RenderStage

    return RenderStage(servers(), _send)


def _render(task: Task, ticket: Ticket) -> Ticket | None:
    rendered = _rendering().render(ticket)
    if rendered is None:
        task.request.chain = None
    return rendered


def _send(queue: str, host: str, number: str) -> None:
    resource.apply_async([host, number], queue=direct_queue(queue), declare=[], add_to_parent=False, retry=False)


def _resource(host: str, number: str) -> None:
    """The host is there for Flower to show."""
    fetching().subresources.run(number)


render = app.task(_render, name=RENDER_QUEUE, base=Stage, queue=RENDER_QUEUE, shared=False, bind=True)
resource = app.task(_resource, name="longline.resource", acks_late=False, shared=False)
