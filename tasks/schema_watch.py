"""Stops a worker whose corpus has been migrated beneath it, also where no command of ours looks after it."""

import logging
from contextlib import suppress
from typing import Any

from celery import bootsteps
from celery.worker import state

from longline.core.errors import LonglineError
from longline.pipeline.stage import OUTAGES
from longline.tasks.application import servers

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1.0


class SchemaWatch(bootsteps.StartStopStep):  # type: ignore[misc]
    requires = ("celery.worker.consumer.tasks:Tasks",)
    _timer: Any = None

    def start(self, consumer: Any) -> None:
        self._timer = consumer.timer.call_repeatedly(_LOOK_SECONDS, _look)

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()

    shutdown = stop


def _look() -> None:
    with suppress(*OUTAGES):
        try:
            servers().settings()
        except LonglineError as error:
            if state.should_stop is None:
                log.error("%s", error)
                state.should_stop = 1  # the exit code
