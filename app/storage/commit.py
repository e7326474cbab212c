"""The store stage: one transaction that makes a visit's pages, links and outcomes true together, or not at all."""

from collections.abc import Sequence

from sqlalchemy import Connection, Engine

from longline.db.engine import transact
from longline.dedup import mirrors
from longline.frontier import settling
from longline.frontier.following import Followed, follow
from longline.frontier.raising import Savings
from longline.frontier.requeue import bring_back
from longline.frontier.rules import Link, Rules
from longline.frontier.seen import SeenLinks
from longline.frontier.walking import with_stored_links
from longline.outcomes import Fold, Outcome
from longline.settings.model import Settings
from longline.storage.files import WarcWriter
from longline.storage.pages import write_pages
from longline.traps.learning import learn


class Store:
    """One a process."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._writer = WarcWriter(engine)
        self._seen = SeenLinks()
        self._savings = Savings()

    def commit(self, token: str, outcomes: Sequence[Outcome], proposals: Sequence[Fold], settings: Settings) -> None:
        """Does nothing if the visit is stored already, or was given to another worker."""
        done = transact(self._engine, lambda db: self._write(db, token, outcomes, proposals, settings))
        if done is None:
            return
        rules, followed, queued = done
        self._seen.remember(rules, followed.links)
        if gains := self._savings.due(rules.id, followed, queued):
            transact(self._engine, lambda db: self._savings.write(db, rules.id, gains))

    def _write(
        self,
        connection: Connection,
        token: str,
        outcomes: Sequence[Outcome],
        proposals: Sequence[Fold],
        settings: Settings,
    ) -> tuple[Rules, Followed, list[Link]] | None:
        visit = settling.end_visit(connection, token)
        if visit is None:
            return None
        written = write_pages(connection, outcomes, proposals, settings)
        self._writer.append(connection, settings.storage_path, written.records, settings.warc_file_bytes)
        lifted = settings.detect_mirrors and mirrors.weigh_evidence(connection, visit.host_id, outcomes, written.folds)
        # What was skipped on a host that is no mirror after all stays queued.
        if any(outcome.twin for outcome in outcomes) and not mirrors.is_marked(connection, visit.host_id):
            outcomes = [outcome for outcome in outcomes if not outcome.twin]

        outcomes = with_stored_links(connection, outcomes, written.kept)
        followed = follow(outcomes, self._seen.depths(visit.rules), settings)
        queued = settling.settle(connection, visit, settings, outcomes, followed.links, written.changed)
        if lifted:
            bring_back(connection, visit.host_id, "mirror")
        lost = (o.target for o in outcomes if o.requested and o.state != "fetched" and o.target.id in written.changed)
        mirrors.replace_lost_pages(connection, [target.url for target in lost if target.id not in written.kept])
        if settings.detect_traps and visit.kind in ("page", "retry"):
            for shape in learn(connection, visit.host_id, outcomes, written.folds, queued):
                bring_back(connection, visit.host_id, "trap", [f"{shape} "])
        return visit.rules, followed, queued
