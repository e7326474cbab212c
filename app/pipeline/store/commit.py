"""The store stage: one transaction that makes a visit's pages, links and outcomes true together, or not at all."""

from collections.abc import Sequence
from typing import NamedTuple

from redis import Redis
from sqlalchemy import Connection, Engine, text

from longline.core.outcomes import Fold, Outcome
from longline.core.settings.model import Settings
from longline.core.urls.keys import host_id_of
from longline.pipeline.frontier.feed_admission import add_listings
from longline.pipeline.frontier.link_rules import Link, Rules
from longline.pipeline.frontier.outlinks import Followed, follow
from longline.pipeline.frontier.priority_updates import Savings
from longline.pipeline.frontier.requeue import bring_back
from longline.pipeline.frontier.seen_links import SeenLinks
from longline.pipeline.policies import mirror_detection
from longline.pipeline.policies.feed_discovery import sources_in
from longline.pipeline.policies.freshness.schedule import note_checks
from longline.pipeline.policies.traps.evidence import learn
from longline.pipeline.store.feed_results import settle_listings
from longline.pipeline.store.stored_links import with_stored_links
from longline.pipeline.store.visit_results import EndingVisit, by_host, end_visit, settle
from longline.state.db.engine import transact
from longline.state.db.locks import COMMIT_LOCK
from longline.state.host_queues import LISTING_KINDS
from longline.state.pages import Written, write_pages
from longline.state.warc.folder_writer import WarcWriter
from longline.state.warc.object_writer import write_object

# Several visits cannot take their links' and lanes' rows in one order, so such transactions take turns at that.
_TAKE_TURN = text(f"SELECT pg_advisory_xact_lock({COMMIT_LOCK})")


class Arrival(NamedTuple):
    token: str
    outcomes: Sequence[Outcome]
    proposals: Sequence[Fold]


class _Committed(NamedTuple):
    rules: Rules
    followed: Followed
    queued: list[Link]


class Store:
    """One a process."""

    def __init__(self, engine: Engine, redis: Redis, prefix: str) -> None:
        self._engine = engine
        self._writer = WarcWriter(engine)
        self._seen = SeenLinks(redis, prefix)
        self._savings = Savings()

    def commit(self, token: str, outcomes: Sequence[Outcome], proposals: Sequence[Fold], settings: Settings) -> None:
        """Does nothing if the visit is stored already, or was given to another worker."""
        self.commit_together([Arrival(token, outcomes, proposals)], settings)

    def commit_together(self, arrivals: Sequence[Arrival], settings: Settings) -> None:
        """Several visits in one transaction, and with S3 in one object."""
        # By host: visits to one host are the likeliest to want the same rows, and so take them in the same order.
        ordered = sorted(arrivals, key=lambda one: (one.outcomes[0].target.id[:16] if one.outcomes else "", one.token))
        for done in transact(self._engine, lambda db: self._write(db, ordered, settings)):
            self._remember(done, settings)

    def _remember(self, done: _Committed, settings: Settings) -> None:
        self._seen.remember(done.rules, done.followed.links, settings)
        if gains := self._savings.due(done.rules.id, done.followed, done.queued):
            transact(self._engine, lambda db: self._savings.write(db, done.rules.id, gains))

    def _write(self, connection: Connection, arrivals: Sequence[Arrival], settings: Settings) -> list[_Committed]:
        """The bytes go first, so that the rows which every store wants are not locked during an upload."""
        begun = []
        for token, arrived, proposals in arrivals:
            if visit := end_visit(connection, token):
                outcomes = visit.own(arrived)
                is_listing = visit.kind in LISTING_KINDS
                written = Written() if is_listing else write_pages(connection, outcomes, proposals, settings)
                begun.append((visit, outcomes, written))
        records = [record for *_, written in begun for record in written.records]
        if place := settings.storage.bucket:
            write_object(connection, place, records)
            connection.execute(_TAKE_TURN)
        else:
            self._writer.append(connection, settings.storage.folder, records, settings.warc_file_bytes)
        settled = [self._settle(connection, *visit, settings) for visit in begun]
        return [done for done in settled if done]

    def _settle(
        self,
        connection: Connection,
        visit: EndingVisit,
        outcomes: Sequence[Outcome],
        written: Written,
        settings: Settings,
    ) -> _Committed | None:
        if visit.kind in LISTING_KINDS:
            settle_listings(connection, visit, settings, outcomes)
            return None
        note_checks(connection, outcomes, written.kept)
        lifted = (
            mirror_detection.weigh_evidence(connection, by_host(outcomes), written.folds)
            if settings.detect_mirrors
            else []
        )
        # What was skipped on a host that is no mirror after all stays queued.
        cleared = [
            host for host in by_host(o for o in outcomes if o.twin) if not mirror_detection.is_marked(connection, host)
        ]
        outcomes = [o for o in outcomes if not (o.twin and host_id_of(o.target.id) in cleared)]

        outcomes = with_stored_links(connection, outcomes, written.kept)
        followed = follow(outcomes, self._seen.depths(visit.rules), settings, fresh=visit.kind == "recrawl")
        links = self._seen.unseen(visit.rules, followed.links, settings)
        lanes = add_listings(connection, visit.rules, settings, sources_in(outcomes, visit.rules.scope, settings))
        queued = settle(connection, visit, settings, outcomes, links, written.changed, lanes)
        for host in lifted:
            bring_back(connection, host, "mirror")
        _draw_lessons(connection, visit, settings, outcomes, written, queued)
        return _Committed(visit.rules, followed, queued)


def _draw_lessons(
    connection: Connection,
    visit: EndingVisit,
    settings: Settings,
    outcomes: Sequence[Outcome],
    written: Written,
    queued: list[Link],
) -> None:
    lost = (o.target for o in outcomes if o.requested and o.state != "fetched" and o.target.id in written.changed)
    mirror_detection.replace_lost_pages(connection, [target.url for target in lost if target.id not in written.kept])
    if settings.detect_traps and visit.kind in ("page", "retry"):
        first_fetches = by_host(outcome for outcome in outcomes if outcome.requested and outcome.target.prior is None)
        for host, shape in learn(connection, first_fetches, written.folds, queued):
            bring_back(connection, host, "trap", [f"{shape} "])
