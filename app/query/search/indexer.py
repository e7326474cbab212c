"""Brings an index up to date, for a search, for beat, for a purge or anew. Processes take turns, and share the work."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from math import inf

from sqlalchemy import Engine

from longline.core.errors import LonglineError
from longline.core.settings.model import Settings
from longline.core.units import count_of
from longline.query.graph.pagerank import refresh_ranks
from longline.query.search import labels
from longline.query.search.clauses import AllOf, Labelled
from longline.query.search.engine import LABELS, Busy, Index, Unwritable
from longline.query.search.engines import search_engine
from longline.query.search.index_state import changes_between, first_cursor, is_audit_due, is_usable, standing
from longline.query.search.index_steps import Steps
from longline.state.change_log import publish

log = logging.getLogger("longline")

Report = Callable[[int, int], None]  # the changes that are done, and how many there are

_SMALL = 5000  # documents; a larger corpus is ranked for a search only when its size has changed by a tenth
_UPKEEP = 0.1  # seconds after which a search of a larger corpus begins no more work that it could do without
_REST = 60.0  # seconds before beat tries unread pages again


class Indexer:
    def __init__(
        self,
        database: Engine,
        settings: Settings,
        report: Report = lambda done, total: None,
        warn: Callable[[str], None] = log.warning,
    ) -> None:
        self.engine = search_engine(database, settings)
        self._database, self._report, self._warn = database, report, warn
        self._steps = Steps(database, settings.storage, warn)

    def open_for_search(self) -> Index:
        """Catches up with pages and links, and warns of what the index still lacks. The caller closes it."""
        index = self.engine.open()
        now = standing(self._database, index.cursor if index else None)
        if index and not is_usable(index.cursor, now):
            index.close()
            index = None
        lags = index is None or now.behind or index.cursor.erased < now.erased
        if obstacle := self.engine.obstacle():
            if index is None:
                raise LonglineError(f"there is no search index yet, and none can be built, as {obstacle}")
            if lags or now.unpublished:
                self._warn(f"the search index lacks the latest changes, as {obstacle}")
        else:
            if now.unpublished and not now.writable:
                self._warn("the search index lacks the latest changes, as this database user may only read")
            small = now.documents <= _SMALL
            if small or abs(now.documents - now.ranked_pages) * 10 > now.ranked_pages:
                refresh_ranks(self._database)  # first, so that new pages are indexed with their weights
                now = standing(self._database)
            lags = lags or (now.unpublished and now.writable)
            if index is None or lags or is_audit_due(index.cursor, now) or _unread(index):
                if index:
                    index.close()
                try:
                    if lags:
                        self.catch_up()
                    self._look_after(0, inf if small else time.monotonic() + _UPKEEP, wait=small)
                except Unwritable as error:
                    if index is None:
                        raise
                    self._warn(f"the search index lacks the latest changes, as {error}")
                index = self._open_current()
        if unread := _unread(index):
            pages = count_of(unread, "page")
            self._warn(f"the search index lacks {pages} whose text is damaged or lost: run `longline verify`")
        if refused := _labelled(index, labels.REFUSED):
            self._warn(f"the search index lacks {count_of(refused, 'page')} that its engine has refused")
        return index

    def keep_up(self, setting: str, seconds: float) -> None:
        """For beat, as `search_index` says. It begins no step after this time, as its worker has pages to store."""
        deadline = time.monotonic() + seconds
        if (setting != "always" and not self.engine.exists()) or self.engine.obstacle():
            return
        with self.engine.turn(wait=False) as is_free:
            if not is_free:
                return
        self.erase(deadline)
        if setting != "on-demand":
            self.catch_up(deadline)
            if time.monotonic() < deadline:
                self._look_after(_REST, deadline, wait=False)

    def catch_up(self, deadline: float = inf, pending: bool = False) -> None:
        """Indexes what was committed before the call. A crawl that goes on meanwhile does not keep it from ending."""
        if standing(self._database).writable:
            publish(self._database)
        head = standing(self._database).head
        with self.engine.turn():
            position = self._mend(pending)
        if position is None:
            return
        self._repeat(self._steps.erase, deadline, pending)
        if not (total := changes_between(self._database, position, head)):
            return

        def step(index: Index) -> bool:
            before = max(total - changes_between(self._database, index.cursor.position, head), 0)  # others may help
            return self._steps.follow(index, head, deadline, partial(self._report_within, before, total))

        self._report(0, total)
        if self._repeat(step, deadline, pending):
            self._report(total, total)

    def erase(self, deadline: float = inf) -> None:
        """Carries out the purges so far, in the current index and in one that is being built."""
        for pending in (True, False):  # in this order, as a switch may come between
            with self.engine.turn():
                self._mend(pending)
            self._repeat(self._steps.erase, deadline, pending)

    def rebuild(self) -> None:
        """Searches use the old index until the new one has caught up."""
        if obstacle := self.engine.obstacle():
            raise LonglineError(f"the search index cannot be rebuilt, as {obstacle}")
        refresh_ranks(self._database)
        with self.engine.turn():
            self.engine.begin(first_cursor(self._database))
        patiently(partial(self.catch_up, pending=True))
        self._report = lambda done, total: None
        while True:
            patiently(partial(self.catch_up, pending=True))  # what came while it was built
            with self.engine.turn():
                index = self.engine.open(pending=True)
                if index is None:  # another rebuild has finished it
                    return None
                with closing(index):
                    cursor = index.cursor
                if cursor.position or not standing(self._database, cursor).behind:  # or another has begun it anew
                    return self.engine.switch()

    def _mend(self, pending: bool) -> int | None:
        """In a turn: replaces an index that cannot be carried on. Gives its position, if there is one."""
        if index := self.engine.open(pending):
            with closing(index):
                if is_usable(index.cursor, standing(self._database, index.cursor)):
                    return index.cursor.position
        elif pending:
            return None
        self.engine.begin(first_cursor(self._database))
        if not pending:
            self.engine.switch()
        return 0

    def _look_after(self, rest: float, deadline: float, wait: bool) -> None:
        for step in (partial(self._steps.retry, rest=rest), self._steps.audit, self._steps.tidy):
            if not self._repeat(step, deadline, wait=wait):
                return

    def _repeat(self, step: Callable[[Index], bool], deadline: float, pending: bool = False, wait: bool = True) -> bool:
        """Whether it came to the end."""
        while True:
            with self.engine.turn(wait) as is_ours:
                if not is_ours or (index := self.engine.open(pending)) is None:
                    return False
                with closing(index):
                    if not step(index):
                        return True
            if time.monotonic() >= deadline:
                return False

    def _open_current(self) -> Index:
        while (index := self.engine.open()) is None:  # somebody has just deleted it
            self.catch_up()
        return index

    def _report_within(self, before: int, total: int, done: int) -> None:
        self._report(min(before + done, total - 1), total)  # the last is done only with the commit


def patiently(work: Callable[[], None], seconds: float = inf) -> None:
    """Does it again for as long as the engine is busy, and holds no turn in between."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return work()
        except Busy:
            if time.monotonic() >= deadline:
                raise
        time.sleep(1)


def _unread(index: Index) -> int:
    return _labelled(index, labels.UNREAD)


def _labelled(index: Index, label: str) -> int:
    if not index.frequencies([(LABELS, label)])[0]:
        return 0
    return index.search(AllOf(filters=(Labelled((label,)),)), 1)[0]
