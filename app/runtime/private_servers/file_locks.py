"""File locks. The kernel frees them when their holders die, so they cannot go stale."""

import fcntl
import os
import threading
from pathlib import Path
from typing import Self

from longline.core.errors import LonglineError
from longline.state.file_system import open_private

POLL_SECONDS = 0.005


class Lock:
    """An open lock file. A child that inherits `descriptor` holds the lock too, for as long as it lives."""

    def __init__(self, path: Path) -> None:
        self.descriptor = open_private(path, os.O_RDWR)

    def take(self, *, shared: bool = False) -> bool:
        try:
            fcntl.flock(self.descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def wait(self, cancelled: threading.Event | None = None, *, shared: bool = False) -> None:
        # Polled, because a blocking flock can be neither cancelled nor shared with gevent.
        while not self.take(shared=shared):
            pause(cancelled or threading.Event())

    def release(self) -> None:
        fcntl.flock(self.descriptor, fcntl.LOCK_UN)

    def is_held_elsewhere(self) -> bool:
        """Whether another holds it exclusively. Only for a lock that this object does not hold."""
        if not self.take(shared=True):
            return True
        self.release()
        return False

    def close(self) -> None:
        os.close(self.descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def pause(cancelled: threading.Event) -> None:
    """One step of a wait that is part of starting the servers."""
    if cancelled.wait(POLL_SECONDS):
        raise LonglineError("the private servers were closed while they started")
