"""Delivers the outbox, in threads beside a dispatcher, so that no receiver can slow a crawl."""

import logging
import random
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from longline.core.events import Webhook
from longline.core.plain_text import one_line
from longline.pipeline.stage import OUTAGES
from longline.runtime.servers import Servers
from longline.state import change_log, events
from longline.state.db.engine import transact
from longline.state.events import DueEvent

log = logging.getLogger("longline.events")

FLUSH_SECONDS = 30
_DEADLINE = 10.0  # for one try
_LEASE = 15.0
_LONGEST_BACK_OFF = 600.0
_AT_ONCE = 16
_LOOK_SECONDS = 0.5
_LOOK_SECONDS_AT_REST = 2.0


class Courier:
    """Any number may run, and any may be killed: an event that is not marked as taken comes due again."""

    def __init__(self, servers: Servers) -> None:
        self.at_rest = False
        self._servers = servers
        self._under_way: set[int] = set()
        self._nudge = threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="longline-courier", daemon=True)
        self._thread.start()

    def flush(self, batches: Sequence[int] | None, stopped: threading.Event | None = None) -> None:
        """Returns once these batches' events are taken, or after `FLUSH_SECONDS`."""
        self._publish()
        ends_at = time.monotonic() + FLUSH_SECONDS
        while time.monotonic() < ends_at and not (stopped and stopped.is_set()):
            with self._servers.engine.connect() as connection:
                if not events.undelivered(connection, batches):
                    return
            self._nudge.set()
            time.sleep(0.05)

    def close(self) -> None:
        self._closed = True
        self._nudge.set()
        if self._thread is not threading.current_thread():  # a finalizer may run anywhere
            self._thread.join(1)

    def _work(self) -> None:
        while not self._closed:
            self._nudge.wait(_LOOK_SECONDS_AT_REST if self.at_rest else _LOOK_SECONDS)
            self._nudge.clear()
            try:
                if not self._closed:
                    self._publish()
                    self._hand_out()
            except OUTAGES:  # the dispatcher meets the same fault, and reports it
                pass
            except Exception:
                log.exception("cannot read the outbox")

    def _publish(self) -> None:
        with self._servers.engine.connect() as connection:
            awaited = change_log.is_awaited(connection)
        if awaited:
            change_log.publish(self._servers.engine)

    def _hand_out(self) -> None:
        room = _AT_ONCE - len(self._under_way)
        for event in transact(self._servers.engine, lambda db: events.claim(db, room, _LEASE)):
            if event.position not in self._under_way:
                self._under_way.add(event.position)
                threading.Thread(target=self._deliver, args=[event], daemon=True).start()

    def _deliver(self, event: DueEvent) -> None:
        with suppress(*OUTAGES):
            try:
                self._send(event)
            except Exception as error:  # a broker's client may raise anything
                self._put_off(event, one_line(str(error) or type(error).__name__, 300))
            else:
                transact(self._servers.engine, lambda db: events.remove(db, event.position))
        self._under_way.discard(event.position)
        self._nudge.set()

    def _send(self, event: DueEvent) -> None:
        if isinstance(event.receiver, Webhook):
            from longline.runtime.events.webhooks import post_event  # loads the HTTP client

            post_event(event.receiver, event.body, self._servers.settings(), _DEADLINE)
        else:
            from longline.runtime.events.celery_tasks import send_event

            send_event(event.receiver, event.body, _DEADLINE)

    def _put_off(self, event: DueEvent, trouble: str) -> None:
        wait = min(1.5 ** min(event.tries - 1, 20), _LONGEST_BACK_OFF) * random.uniform(0.9, 1.1)
        transact(self._servers.engine, lambda db: events.put_off(db, event.position, wait, trouble))
        if event.tries == 1:
            told = event.body["type"], event.body["batch"], event.receiver, trouble
            log.warning("cannot deliver %s of batch %s to %r, and will try again: %s", *told)
