"""Work that may outlast its request: deleting a batch, reading pages again, bringing the search index up to date.

Each keeps its progress in the corpus, so after a restart it is enough to ask again.
"""

import logging
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from longline.state.db.engine import cause_of
from longline.web.limits import JOBS
from longline.web.refusals import LATER, Refusal

log = logging.getLogger(__name__)

T = TypeVar("T")


class LongJobs:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: dict[Hashable, Future[Any]] = {}

    def run(self, key: Hashable, work: Callable[[], T], seconds: float) -> T | None:
        """None if it goes on after this time. A job with the same key that is under way is joined."""
        with self._lock:
            if (future := self._running.get(key)) is None:
                if len(self._running) >= JOBS:
                    raise Refusal(429, f"{JOBS} long jobs are under way, which is the limit", headers=LATER)
                future = self._running[key] = Future()
                threading.Thread(target=self._fulfil, args=(key, future, work), daemon=True).start()
        if wait([future], seconds).done:
            result: T = future.result()
            return result
        future.add_done_callback(_log_failure)
        return None

    def _fulfil(self, key: Hashable, future: Future[Any], work: Callable[[], Any]) -> None:
        try:
            try:
                result = work()
            finally:
                with self._lock:
                    del self._running[key]
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(result)


def _log_failure(future: Future[Any]) -> None:
    if isinstance(error := future.exception(), Exception):
        log.error("a job failed after its request had been answered: %s", cause_of(error))
