"""What a worker does at intervals beside its tasks, such as announcing itself and resizing its pool."""

import logging
from contextlib import suppress
from typing import Any

from celery import bootsteps
from celery.worker import state

from longline.core.errors import LonglineError
from longline.pipeline.stage import OUTAGES
from longline.state.worker_registry import Presence
from longline.tasks.application import fetching, is_fetch_worker, servers
from longline.tasks.pool_size import follow_settings

log = logging.getLogger(__name__)


class _RepeatingStep(bootsteps.StartStopStep):  # type: ignore[misc]
    """Calls `repeat` every `seconds` while the consumer runs. A turn in which a server is down is skipped."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    seconds: float
    _timer: Any = None

    def start(self, consumer: Any) -> None:
        self._timer = consumer.timer.call_repeatedly(self.seconds, self._try_once, (consumer,))

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def shutdown(self, consumer: Any) -> None:
        self.stop(consumer)

    def _try_once(self, consumer: Any) -> None:
        with suppress(*OUTAGES):
            self.repeat(consumer)


class AnnouncePresence(_RepeatingStep):
    """Has a worker of the stages after fetch say that it lives, for `longline status`."""

    seconds = 2.0

    def include_if(self, consumer: Any) -> bool:
        return not is_fetch_worker()

    def start(self, consumer: Any) -> None:
        self._stages = [queue.name.removeprefix("longline.") for queue in consumer.task_consumer.queues]
        self._try_once(consumer)
        super().start(consumer)

    def repeat(self, consumer: Any) -> None:
        Presence(servers().redis, servers().prefix).announce(consumer.hostname, self._stages)

    def stop(self, consumer: Any) -> None:
        if self._timer:
            super().stop(consumer)
            with suppress(*OUTAGES):
                Presence(servers().redis, servers().prefix).withdraw(consumer.hostname, self._stages)


class WatchSchema(_RepeatingStep):
    """Stops a worker whose corpus has been migrated beneath it, also where no command of ours supervises it."""

    seconds = 1.0

    def repeat(self, consumer: Any) -> None:
        try:
            servers().settings()
        except LonglineError as error:
            if state.should_stop is None:
                log.error("%s", error)
                state.should_stop = 1  # the exit code


class ReclaimFromTheDead(_RepeatingStep):
    seconds = 2.0

    def include_if(self, consumer: Any) -> bool:
        return is_fetch_worker()

    def repeat(self, consumer: Any) -> None:
        fetching().reclaim_from_the_dead()


class ResizePool(_RepeatingStep):
    """For a prefork worker. A fetch worker resizes its pool with each heartbeat."""

    seconds = 0.5

    def include_if(self, consumer: Any) -> bool:
        return not is_fetch_worker() and not consumer.controller.has_own_size

    def repeat(self, consumer: Any) -> None:
        follow_settings(consumer, servers().settings())
