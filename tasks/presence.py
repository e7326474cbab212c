"""Has a worker of the stages after fetch say that it lives, for `longline status`."""

from contextlib import suppress
from typing import Any

from celery import bootsteps

from longline.pipeline.stage import OUTAGES
from longline.state.worker_presence import Presence
from longline.tasks.application import is_fetch_worker, servers

_HEARTBEAT_SECONDS = 2.0


class Announcing(bootsteps.StartStopStep):  # type: ignore[misc]
    requires = ("celery.worker.consumer.tasks:Tasks",)
    _timer: Any = None

    def include_if(self, consumer: Any) -> bool:
        return not is_fetch_worker()

    def start(self, consumer: Any) -> None:
        self._name = consumer.hostname
        self._stages = [queue.name.removeprefix("longline.") for queue in consumer.task_consumer.queues]
        self._announce()
        self._timer = consumer.timer.call_repeatedly(_HEARTBEAT_SECONDS, self._announce)

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
            with suppress(*OUTAGES):
                _presence().withdraw(self._name, self._stages)

    shutdown = stop

    def _announce(self) -> None:
        with suppress(*OUTAGES):
            _presence().announce(self._name, self._stages)


def _presence() -> Presence:
    return Presence(servers().redis, servers().prefix)
