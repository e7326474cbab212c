"""Bounds the bytes that a fetch worker has fetched and that are not yet stored, be they in its memory or in Redis.

Bytes count as they come, not as they are announced, so a host that hangs holds next to none.
"""

import time
from collections.abc import Callable, Collection, Iterable
from itertools import islice

from longline.core.timer import Every
from longline.pipeline.fetch.shutdown import Interrupted

_SMALL = 65_536  # a download this far needs no room: most end here
# Past this share, only the oldest large downloads go on. Else all would stop half done, and none free its bytes.
_OPEN_SHARE = 0.6
_FRONT = 8
_STALLED_AFTER = 5.0
_LOOK_SECONDS = 0.05
_PATIENCE = 60.0  # by then most servers have given up on a reader


class ByteBudget:
    """One a fetch worker. `unstored` says which of some payloads are still in Redis."""

    def __init__(self, limit: Callable[[], int], unstored: Callable[[Collection[str]], Collection[str]]) -> None:
        self._limit, self._unstored = limit, unstored
        self._used = 0
        self._of_visits: dict[str, int] = {}
        self._handed_on: dict[str, int] = {}  # by payload
        self._large: dict[str, float] = {}  # the visits in a large download, oldest first, and when each last read
        self._overdrawn = ""  # the one visit that may pass the limit, until it ends
        self._look_due = Every(_LOOK_SECONDS)

    def charge(self, visit: str, size: int) -> None:
        self._used += size
        self._of_visits[visit] = self._of_visits.get(visit, 0) + size

    def hand_on(self, visits: Iterable[str], payload: str) -> None:
        """Their bytes count until that payload is stored or lost."""
        if size := sum(self._of_visits.pop(visit, 0) for visit in visits):
            self._handed_on[payload] = size

    def forget(self, visit: str) -> None:
        """For one that has ended, if it has handed nothing on."""
        self._used -= self._of_visits.pop(visit, 0)

    def before_request(self, visit: str, waiting: Callable[[], None]) -> None:
        """A visit that holds bytes ends instead of waiting, as only that frees them."""
        held = self._of_visits.get(visit, 0)
        if held and not self._is_under(_OPEN_SHARE if held > 16 * _SMALL else 1):
            raise Interrupted
        self._wait(lambda: self._is_under(1), waiting)

    def download(self, visit: str, waiting: Callable[[], None]) -> "Download":
        return Download(self, visit, waiting)

    def await_room(self, visit: str, waiting: Callable[[], None]) -> float:
        """For more of a large download. Gives the seconds that it took."""
        self._large[visit] = time.monotonic()
        return self._wait(lambda: self._has_room_for(visit), waiting)

    def end_download(self, visit: str, size: int) -> None:
        self._large.pop(visit, None)
        self.charge(visit, -size)

    def _has_room_for(self, visit: str) -> bool:
        """With nothing on its way to being stored, the oldest goes on whatever its size. A stalled one has no say."""
        if self._is_under(_OPEN_SHARE):
            return True
        has_room = self._is_under(1)  # first, as other visits run while it asks Redis
        now = self._large[visit] = time.monotonic()
        moving = (other for other, at in self._large.items() if now - at < _STALLED_AFTER)
        if has_room:
            return visit in islice(moving, _FRONT)
        if self._overdrawn not in self._of_visits or now - self._large.get(self._overdrawn, now) >= _STALLED_AFTER:
            self._overdrawn = "" if self._handed_on else next(moving, visit)
        return visit == self._overdrawn

    def _is_under(self, share: float) -> bool:
        most = share * self._limit()
        if self._used >= most and self._handed_on and self._look_due():
            asked = set(self._handed_on)
            for gone in asked.difference(self._unstored(asked)):
                self._used -= self._handed_on.pop(gone, 0)
        return self._used < most

    def _wait(self, may_go_on: Callable[[], bool], waiting: Callable[[], None]) -> float:
        if may_go_on():
            return 0.0
        began = time.monotonic()
        while not may_go_on():
            if time.monotonic() - began > _PATIENCE:
                raise Interrupted
            time.sleep(_LOOK_SECONDS)
            waiting()
        return time.monotonic() - began


class Download:
    """Counts one response while it comes. What is kept of it is the caller's to charge."""

    def __init__(self, budget: ByteBudget, visit: str, waiting: Callable[[], None]) -> None:
        self.waited = 0.0
        self._budget, self._visit, self._waiting = budget, visit, waiting
        self._size = self._charged = 0

    def meter(self, received: int) -> float:
        """Before each further read. Gives the seconds for which it was held up."""
        self._size += received
        if self._size < _SMALL:
            return 0.0
        self._budget.charge(self._visit, self._size - self._charged)
        self._charged = self._size
        seconds = self._budget.await_room(self._visit, self._waiting)
        self.waited += seconds
        return seconds

    def close(self) -> None:
        if self._charged:
            self._budget.end_download(self._visit, self._charged)
