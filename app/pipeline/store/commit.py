"""The store stage: one transaction that makes a visit's pages, links and states true together, or not at all."""

from collections.abc import Sequence
from functools import partial

from redis import Redis
from sqlalchemy import Connection, Engine

from longline.core.parse_results import ParsedPageResult, WarcRecord
from longline.core.settings.model import Settings
from longline.core.states import FEED_WORK, Work
from longline.pipeline.frontier.priority_updates import PriorityUpdates
from longline.pipeline.frontier.seen_links import SeenLinks
from longline.pipeline.store.batch_links import AdmittedLinks, admit_links
from longline.pipeline.store.decision import decide
from longline.pipeline.store.ended_visit import Arrival, end_visits
from longline.pipeline.store.feed_reads import store_feed_reads
from longline.pipeline.store.host_evidence import lock_evidence, update_evidence
from longline.pipeline.store.page_rows import write_rows
from longline.pipeline.store.requisite_visits import decide_requisites, write_requisites
from longline.pipeline.store.shared_rows import SharedRows
from longline.pipeline.store.wall_guard import update_walls
from longline.state import bodies
from longline.state.db.engine import transact
from longline.state.db.locks import COMMIT_LOCK, take_lock
from longline.state.incarnations import incarnation_of
from longline.state.warc.folder_writer import WarcWriter
from longline.state.warc.object_writer import write_object


class Store:
    """One a process."""

    def __init__(self, engine: Engine, redis: Redis, prefix: str) -> None:
        self._engine = engine
        self._writer = WarcWriter(engine)
        self._seen = SeenLinks(redis, prefix)
        self._priorities = PriorityUpdates()

    def commit(self, arrivals: Sequence[Arrival], settings: Settings) -> list[ParsedPageResult]:
        """In one transaction, and with S3 in one object. It passes over a visit that is stored or was taken back.

        Gives the pages' results as they were taken, with a wall's answers held back.
        """
        admitted = transact(self._engine, lambda db: self._commit(db, arrivals, settings))
        for done in admitted:
            self._seen.remember(done.rules, done.followed.links, settings)
            if gains := self._priorities.due(done.rules.id, done.followed, done.queued):
                transact(self._engine, partial(self._priorities.write, batch=done.rules.id, gains=gains))
        return [result for done in admitted for result in done.results]

    def _commit(self, db: Connection, arrivals: Sequence[Arrival], settings: Settings) -> list[AdmittedLinks]:
        """Rows that other stores may want come after the upload, and the more they are wanted the later."""
        self._seen.follow(incarnation_of(db))
        ended = end_visits(db, arrivals, settings)

        of_pages = (visit for visit in ended if visit.kind not in (*FEED_WORK, Work.REQUISITE))
        decisions = [decide(db, visit, visit.settings) for visit in of_pages]
        of_requisites = [decide_requisites(db, visit) for visit in ended if visit.kind is Work.REQUISITE]
        records = [record for decision in decisions for record in decision.records]
        self.write_bytes(db, records + [record for decision in of_requisites for record in decision.records], settings)
        written = [write_rows(db, decision, decision.visit.settings) for decision in decisions]

        # The rows of requisites are locked in several passes, and so in no one order.
        if settings.storage.bucket and any(visit.settings.archive or visit.kind is Work.REQUISITE for visit in ended):
            take_lock(db, COMMIT_LOCK)
        shared = SharedRows()
        admitted = admit_links(db, written, self._seen, shared)
        lock_evidence(db, written)
        for decision, pages, links in zip(decisions, written, admitted, strict=True):
            update_evidence(db, pages, links.queued)
            update_walls(db, decision.guarded, pages.visit, pages.visit.settings)
        for kept in of_requisites:
            write_requisites(db, kept, shared)
        for visit in ended:
            if visit.kind in FEED_WORK:
                store_feed_reads(db, visit, visit.settings, shared)
        bodies.drop_unshared(db, [body for decision in decisions for body in decision.new_bodies().values()])
        shared.write(db)
        return admitted

    def write_bytes(self, db: Connection, records: list[WarcRecord], settings: Settings) -> None:
        write_bytes(db, self._writer, settings, records)


def write_bytes(db: Connection, writer: WarcWriter, settings: Settings, records: list[WarcRecord]) -> None:
    if bucket := settings.storage.bucket:
        write_object(db, bucket, records)
    else:
        writer.append(db, settings.storage.folder, records, settings.warc_file_bytes)
