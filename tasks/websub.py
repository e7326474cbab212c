"""WebSub's tasks: beat's look at what is due, and a fetch worker's requests to one hub. They carry only a host name."""

from longline.core.queue_names import PERIODIC_QUEUE
from longline.runtime.celery_config import direct_queue
from longline.state.worker_registry import WorkerRegistry, route_of
from longline.tasks.application import app, fetching, servers


def _websub() -> None:
    from longline.pipeline.websub.websub_scheduler import tick

    hosts = tick(servers())
    workers = WorkerRegistry(servers().redis, servers().prefix).live() if hosts else []
    settings = servers().settings()
    for host in hosts:
        if route := route_of(host, settings.controls.of(host).queue, workers, settings.queue_fallback):
            hub.apply_async([host], queue=direct_queue(route.queue), declare=[], expires=10, retry=False)


def _hub(host: str) -> None:
    fetching().hubs.send_due(host)


websub = app.task(
    _websub, name="longline.websub", queue=PERIODIC_QUEUE, acks_late=False, shared=False, send_events=False
)
hub = app.task(_hub, name="longline.hub", acks_late=False, shared=False)
