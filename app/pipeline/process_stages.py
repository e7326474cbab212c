"""The stages that a prefork worker runs: parse, dedup and store, and reading stored pages again."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from statistics import mode
from typing import TypeVar

from longline.core.errors import LonglineError
from longline.core.fetch_results import AlreadyFetched, NotModified
from longline.core.parse_results import PageResult, ParseResult, RequisiteResult
from longline.core.queue_names import Ticket
from longline.core.reasons import Reason
from longline.core.states import State
from longline.core.timer import Every
from longline.pipeline.dedup.folding import propose
from longline.pipeline.parse.feed_parser import parse_feed
from longline.pipeline.parse.page_parser import parse_pages, reread
from longline.pipeline.parse.requisite_parser import parse_requisite
from longline.pipeline.payload import Payload
from longline.pipeline.render.render_job import RenderJob
from longline.pipeline.reprocess.reprocess_stage import reprocess_chunk
from longline.pipeline.stage import OUTAGES, Stages
from longline.pipeline.store.commit import Store
from longline.pipeline.store.ended_visit import Arrival
from longline.pipeline.store.write_buffer import WriteBuffer
from longline.plugins.runner import NotLoadable
from longline.state.connections import Connections
from longline.state.warc.stored_records import html_of

T = TypeVar("T")

_PATIENT_TRIES = 600
_FINISH_SECONDS = 10
_FOUND_LATER = (Reason.PARSE, Reason.HANDLER, Reason.RENDER, Reason.WALL)


class ProcessStages(Stages):
    def __init__(self, servers: Connections) -> None:
        super().__init__(servers)
        self._store = Store(servers.engine, servers.redis, servers.prefix)
        self._buffer = WriteBuffer(self, self._store)

    def parse(self, ticket: Ticket) -> Ticket:
        with self._buffer.turn(ticket):
            return self._parse(ticket)

    def finish(self) -> None:
        """Before the process ends: stores the visits that wait for an upload."""
        self._buffer.stop(_FINISH_SECONDS)

    def _parse(self, ticket: Ticket) -> Ticket:
        payload = self.payload(ticket)
        settings = self._patiently(payload, lambda: self.settings_for(ticket))
        if settings.s3_url:
            self._buffer.start()  # for the visits that a dead process has left waiting
        strikes = payload.count_delivery()
        if strikes.hopeless:
            raise RuntimeError("workers keep dying on it")
        each_second = Every(1)

        def keep_visit() -> None:
            if each_second():
                payload.mark_working(settings.lease_seconds + 2 * settings.parse_deadline)

        fetched, parsed = payload.fetched(), list[ParseResult]()
        if fetched and fetched[0].target.feed_kind:
            for result in fetched:
                keep_visit()
                parsed.append(parse_feed(result))
        elif fetched and fetched[0].target.role:
            for result in fetched:
                keep_visit()
                parsed.append(parse_requisite(result, settings))
        else:
            for page in parse_pages(fetched, settings, strikes, keep_visit):
                if isinstance(page, AlreadyFetched) and (page.target.topic or settings.scorer):
                    keep_visit()
                    with suppress(LonglineError):  # its file may be on another machine
                        html = html_of(self.servers.engine, settings.storage, page.target.id)
                        page = reread(page, html, settings, strikes) if html else page
                parsed.append(page)
        if parsed:  # a second delivery finds nothing, and must not replace the first one's result
            payload.put_parsed(parsed)
            RenderJob(self.servers.redis, self.servers.prefix, ticket).open_if_needed(parsed, settings)
        return ticket

    def dedup(self, ticket: Ticket) -> Ticket:
        payload = self.payload(ticket)

        def work() -> None:
            if signatures := payload.signatures():
                settings = self.settings_for(ticket)
                with self.servers.engine.connect() as connection:
                    payload.put_folds(propose(connection, signatures, settings))

        self._patiently(payload, work)
        return ticket

    def store(self, ticket: Ticket) -> Ticket:
        payload = self.payload(ticket)
        arrival = Arrival(ticket["visit"], *payload.parsed_and_folds())

        def work() -> Sequence[ParseResult]:
            settings = self.servers.settings()
            if settings.s3_url and (size := sum(map(_archived_size, arrival.results))):
                self._buffer.hold(ticket, size)
                return arrival.results
            with self._buffer.turn(ticket):
                taken = self._store.commit([arrival], settings)
            payload.discard()
            return taken

        return _with_counts(ticket, self._patiently(payload, work))

    def reprocess(self, ticket: Ticket) -> None:
        with self._buffer.turn(ticket):
            reprocess_chunk(self.servers, self._store, ticket["visit"])

    def _patiently(self, payload: Payload, work: Callable[[], T]) -> T:
        """Waits out a full disk or a database that is away. The backlog stops the dispatcher meanwhile."""
        tries_left = _PATIENT_TRIES
        while True:
            try:
                payload.mark_working(self.servers.settings().lease_seconds)
                return work()
            except OUTAGES as error:
                tries_left -= 1
                if not tries_left or isinstance(error, NotLoadable):
                    raise
                self.report_storage_trouble(error)
                time.sleep(1)


def _with_counts(ticket: Ticket, results: Sequence[ParseResult]) -> Ticket:
    """Adds what the fetch stage could not know."""
    pages = [one for one in results if one.target.is_page]
    documents = sum(
        isinstance(one, NotModified) or (isinstance(one, PageResult) and one.state is State.STORED) for one in pages
    )
    unread = [one.reason for one in pages if isinstance(one, PageResult) and one.reason in _FOUND_LATER]
    counted = ticket.copy()
    counted["stored"], counted["failed"] = documents, ticket.get("failed", 0) + len(unread)
    if len(unread) > ticket.get("failed", 0):
        counted["reason"] = str(mode(unread))
    return counted


def _archived_size(result: ParseResult) -> int:
    """Roughly, of what it adds to the WARC files."""
    if isinstance(result, NotModified) and result.capture:
        return len(result.capture.head)
    if not (isinstance(result, PageResult | RequisiteResult) and result.archived):
        return 0
    read = result.extracted if isinstance(result, PageResult) else None
    records = (result.archived.record, read.text_record, read.dom_record) if read else (result.archived.record,)
    return sum(len(record.data) for record in records if record)
