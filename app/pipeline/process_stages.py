"""The stages that a prefork worker runs: parse, dedup and store."""

import time
from collections.abc import Callable
from contextlib import suppress

from longline.core.errors import LonglineError
from longline.core.outcomes import Outcome
from longline.core.queue_names import Ticket
from longline.core.timer import Every
from longline.pipeline.dedup.folding import propose
from longline.pipeline.parse.page_parser import parse_outcomes, reread
from longline.pipeline.payload import Parcel
from longline.pipeline.render.render_job import Detour
from longline.pipeline.stage import OUTAGES, Stages
from longline.pipeline.store.commit import Store
from longline.pipeline.store.write_buffer import Holding
from longline.query.documents import find_document
from longline.state.connections import Connections
from longline.state.db.engine import cause_of

_PATIENT_TRIES = 600
_FINISH_SECONDS = 10


class Processing(Stages):
    def __init__(self, servers: Connections) -> None:
        super().__init__(servers)
        self._store = Store(servers.engine, servers.redis, servers.prefix)
        self._holding = Holding(self, self._store)

    def parse(self, ticket: Ticket) -> Ticket:
        with self._holding.turn(ticket):
            return self._parse(ticket)

    def finish(self) -> None:
        """Before the process ends: stores the visits that wait for an upload."""
        self._holding.stop(_FINISH_SECONDS)

    def _parse(self, ticket: Ticket) -> Ticket:
        parcel, settings = self.parcel(ticket), self.servers.settings()
        if settings.s3_url:
            self._holding.start()  # for the visits that a dead process has left waiting
        strikes = parcel.count_delivery()
        if strikes.hopeless:
            raise RuntimeError("workers keep dying on it")
        each_second = Every(1)

        def keep_visit() -> None:
            if each_second():
                parcel.mark_working(settings.lease_seconds + 2 * settings.parse_deadline)

        parsed = parse_outcomes(parcel.fetched(), settings, strikes, keep_visit)
        for place, outcome in enumerate(parsed):
            if outcome.state == "known" and (outcome.target.topic or settings.scorer):
                keep_visit()
                with self.servers.engine.connect() as connection:
                    document = find_document(connection, settings.storage, outcome.target.id)
                with suppress(LonglineError):  # its file may be on another machine
                    parsed[place] = reread(outcome, document.html, settings, strikes) if document else outcome
        if parsed:  # a second delivery finds nothing, and must not replace the first one's result
            parcel.put_parsed(parsed)
            Detour(self.servers.redis, self.servers.prefix, ticket).open_if_needed(parsed, settings)
        return ticket

    def dedup(self, ticket: Ticket) -> Ticket:
        parcel = self.parcel(ticket)

        def work() -> None:
            with self.servers.engine.connect() as connection:
                parcel.put_folds(propose(connection, parcel.prints(), self.servers.settings()))

        self._patiently(parcel, work)
        return ticket

    def store(self, ticket: Ticket) -> Ticket:
        parcel = self.parcel(ticket)
        outcomes, folds = parcel.parsed_and_folds()

        def work() -> None:
            settings = self.servers.settings()
            if settings.s3_url and any(outcome.capture for outcome in outcomes):
                self._holding.hold(ticket, sum(map(_archived_size, outcomes)))
                return
            with self._holding.turn(ticket):
                self._store.commit(ticket["visit"], outcomes, folds, settings)
            parcel.discard()

        self._patiently(parcel, work)
        return ticket

    def _patiently(self, parcel: Parcel, work: Callable[[], None]) -> None:
        """Waits out a full disk or a database that is away. The backlog stops the dispatcher meanwhile."""
        for tries_left in reversed(range(_PATIENT_TRIES)):
            try:
                parcel.mark_working(self.servers.settings().lease_seconds)
                work()
                return
            except OUTAGES as error:
                if not tries_left:
                    raise
                self.report(f"cannot store pages, and trying again: {cause_of(error)}")
                time.sleep(1)


def _archived_size(outcome: Outcome) -> int:
    records = (outcome.record, outcome.dom_record, outcome.parsed and outcome.parsed.text_record)
    return sum(len(record.data) for record in records if record)
