"""The store stage: one transaction that makes a visit's pages, links and outcomes true together, or not at all."""

from collections.abc import Sequence
from typing import NamedTuple

from redis import Redis
from sqlalchemy import Connection, Engine

from longline.db.engine import transact
from longline.dedup import mirrors
from longline.discovery.register import add_listings
from longline.discovery.settling import settle_listings
from longline.discovery.sources import sources_in
from longline.freshness.schedule import note_checks
from longline.frontier.following import Followed, follow
from longline.frontier.lanes import LISTING_KINDS
from longline.frontier.raising import Savings
from longline.frontier.requeue import bring_back
from longline.frontier.rules import Link, Rules
from longline.frontier.seen import SeenLinks
from longline.frontier.settling import EndingVisit, end_visit, settle
from longline.frontier.walking import with_stored_links
from longline.outcomes import Fold, Outcome
from longline.settings.model import Settings
from longline.storage.files import WarcWriter
from longline.storage.pages import Written, write_pages
from longline.traps.learning import learn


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
        done = transact(self._engine, lambda db: self._write(db, token, outcomes, proposals, settings))
        if done is None:
            return
        self._seen.remember(done.rules, done.followed.links, settings)
        if gains := self._savings.due(done.rules.id, done.followed, done.queued):
            transact(self._engine, lambda db: self._savings.write(db, done.rules.id, gains))

    def _write(
        self,
        connection: Connection,
        token: str,
        outcomes: Sequence[Outcome],
        proposals: Sequence[Fold],
        settings: Settings,
    ) -> _Committed | None:
        visit = end_visit(connection, token)
        if visit is None:
            return None
        if visit.kind in LISTING_KINDS:
            settle_listings(connection, visit, settings, outcomes)
            return None
        written = write_pages(connection, outcomes, proposals, settings)
        self._writer.append(connection, settings.storage_path, written.records, settings.warc_file_bytes)
        note_checks(connection, outcomes, written.kept)
        lifted = settings.detect_mirrors and mirrors.weigh_evidence(connection, visit.host_id, outcomes, written.folds)
        # What was skipped on a host that is no mirror after all stays queued.
        if any(outcome.twin for outcome in outcomes) and not mirrors.is_marked(connection, visit.host_id):
            outcomes = [outcome for outcome in outcomes if not outcome.twin]

        outcomes = with_stored_links(connection, outcomes, written.kept)
        followed = follow(outcomes, self._seen.depths(visit.rules), settings, fresh=visit.kind == "recrawl")
        links = self._seen.unseen(visit.rules, followed.links, settings)
        lanes = add_listings(connection, visit.rules, settings, sources_in(outcomes, visit.rules.scope, settings))
        queued = settle(connection, visit, settings, outcomes, links, written.changed, lanes)
        if lifted:
            bring_back(connection, visit.host_id, "mirror")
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
    mirrors.replace_lost_pages(connection, [target.url for target in lost if target.id not in written.kept])
    if settings.detect_traps and visit.kind in ("page", "retry"):
        first_fetches = [outcome for outcome in outcomes if outcome.target.prior is None]
        for shape in learn(connection, visit.host_id, first_fetches, written.folds, queued):
            bring_back(connection, visit.host_id, "trap", [f"{shape} "])
