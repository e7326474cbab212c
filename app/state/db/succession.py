"""Leaves a primary that another has succeeded, even if it is frozen or still takes writes.

A promotion starts a new timeline. Keepalives cannot tell a frozen server from a busy one, but a later timeline can.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from typing import NamedTuple
from weakref import WeakSet

import psycopg2
import psycopg2.extensions

from longline.state.sockets import break_off

_SUSPECT_SECONDS = 5.0
_TIMELINE = """
    SELECT system_identifier, CASE WHEN NOT pg_is_in_recovery() THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END
    FROM pg_control_system()
"""


class Timeline(NamedTuple):
    system: int  # which a primary shares with its standbys
    number: int


class WatchedSession(psycopg2.extensions.connection):
    timeline: Timeline | None = None  # a standby has none
    in_use_since: float | None = None

    def read_timeline(self) -> None:
        try:
            with self, self.cursor() as cursor:
                cursor.execute(_TIMELINE)
                [(system, number)] = cursor.fetchall()
            self.timeline = Timeline(system, int(number, 16)) if number else None
        except psycopg2.DatabaseError:
            if self.closed:
                raise
            self.timeline = Timeline(0, 0)  # a hosted server may withhold these functions


class Succession:
    """One process's sessions for one URL."""

    def __init__(self) -> None:
        self._latest: dict[int, int] = {}
        self._sessions: WeakSet[WatchedSession] = WeakSet()
        self._lock = threading.Lock()
        self._is_watching = False

    def admits(self, session: WatchedSession) -> bool:
        """False if its server has been succeeded. If that is a successor, the sessions of those before it end."""
        session.read_timeline()
        with self._lock:
            if session.timeline:
                system, number = session.timeline
                self._latest[system] = max(number, self._latest.get(system, 0))
            self._sessions.add(session)
            outdated = [one for one in self._sessions if self._is_outdated(one)]
        for one in outdated:
            with suppress(psycopg2.Error):  # it is closed already
                break_off(one.fileno())
        return session not in outdated

    def watch(self, connect_elsewhere: Callable[[], WatchedSession]) -> None:
        """Looks for a successor whenever a session has been in use for long."""
        with self._lock:
            was_watching, self._is_watching = self._is_watching, True
        if not was_watching:
            threading.Thread(target=self._watch, args=[connect_elsewhere], name="longline-primary", daemon=True).start()

    def _is_outdated(self, session: WatchedSession) -> bool:
        return session.timeline is not None and session.timeline.number < self._latest.get(session.timeline.system, 0)

    def _watch(self, connect_elsewhere: Callable[[], WatchedSession]) -> None:
        while True:
            time.sleep(_SUSPECT_SECONDS)
            with self._lock:
                times = [one.in_use_since for one in self._sessions if not one.closed]
                if not times:
                    self._is_watching = False
                    return
            if any(since and time.monotonic() - since > _SUSPECT_SECONDS for since in times):
                with suppress(psycopg2.Error), closing(connect_elsewhere()) as session:
                    self.admits(session)


def succession_of(url: str) -> Succession:
    return _succession(url, os.getpid())


@cache
def _succession(_url: str, _process: int) -> Succession:
    return Succession()
