"""How a fetch worker ends its visits early when it is asked to stop."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import gevent
from greenlet import greenlet

_GRACE_SECONDS = 1.0


class Interrupted(Exception):
    """The visit must end here; the URLs that it has not reached go back to the frontier untouched."""

    def __init__(self, pause: float = 0.0) -> None:
        self.pause = pause


class Stopping:
    def __init__(self) -> None:
        self.asked = threading.Event()
        self._requesting: set[greenlet] = set()

    def ask(self) -> None:
        """Safe in a signal handler: the work is done in a greenlet of its own."""
        gevent.spawn(self._stop)

    @contextmanager
    def cuts_short(self) -> Iterator[None]:
        """Marks a request, which is broken off if it outlasts the grace."""
        current = gevent.getcurrent()
        self._requesting.add(current)
        try:
            yield
        finally:
            self._requesting.discard(current)

    def _stop(self) -> None:
        self.asked.set()
        while True:
            gevent.sleep(_GRACE_SECONDS)
            gevent.get_hub().loop.run_callback(self._interrupt)

    def _interrupt(self) -> None:
        for waiting in list(self._requesting):
            if waiting in self._requesting:
                waiting.throw(Interrupted())
