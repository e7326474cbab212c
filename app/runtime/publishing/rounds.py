"""One round: from a snapshot of the corpus to a new `current.json`. Until then readers see nothing of it."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice

from sqlalchemy import Connection, text

from longline.core.errors import LonglineError
from longline.core.timer import Every
from longline.query.export.parquet import require_pyarrow
from longline.query.tables.destination import CURRENT, PARTS, Destination, destination_at
from longline.query.tables.manifest import FIRST_ID, FORMAT, TABLE_NAMES, IdRange, Manifest, decode_manifest
from longline.query.tables.range_plan import RangeOrder, all_urls, range_orders
from longline.runtime.errands import Errands
from longline.runtime.publishing.range_errand import NOT_SHARED, RangeErrand, Round
from longline.runtime.publishing.turns import await_writers, publishers_turn
from longline.runtime.servers import Servers
from longline.state import publications
from longline.state.batch_activity import any_is_busy
from longline.state.db.engine import transact
from longline.state.db.shared_snapshot import begin_snapshot, share_snapshot
from longline.state.publications import Outdated

GRACE = "1h"
_MOST_WARNINGS = 10

_CORPUS = text("SELECT id FROM corpus")
_NOW = text("SELECT clock_timestamp()")


@dataclass(frozen=True, kw_only=True)
class PublishReport:
    destination: str
    round: int
    as_of: datetime  # the tables show the corpus as it was then
    rows: dict[str, int]  # by table
    urls: int  # whose rows this run read anew
    files_written: int  # none if the round is the one from before
    bytes_written: int
    files_deleted: int
    files_waiting: int  # of earlier rounds, for their grace to end
    damaged: int  # pages that were left out


@dataclass(frozen=True)
class Progress:
    """How a round keeps in touch with its caller."""

    tend: Callable[[], object]  # keeps the workers running; called only once there is work for them
    warn: Callable[[str], None]
    show: Callable[[int], None] = lambda _: None  # given the URLs that are done


def publish(
    servers: Servers, given: str | os.PathLike[str], progress: Progress, *, grace: float, skip_damaged: bool
) -> PublishReport:
    require_pyarrow()
    destination = destination_at(given, servers.settings.refresh().s3_endpoint)
    with publishers_turn(servers.engine, progress.warn) as connection:
        return _Publisher(servers, connection, destination, progress).run(timedelta(seconds=grace), skip_damaged)


def forget(servers: Servers, given: str | os.PathLike[str]) -> str:
    """Gives the destination's full name."""
    address = destination_at(given, None).address
    with publishers_turn(servers.engine, lambda _: None) as connection:
        if not publications.forget(connection, address):
            known = ", ".join(publications.destinations(connection)) or "none"
            raise LonglineError(f"the corpus knows of no tables in {address}; it knows of {known}")
        connection.commit()
    return address


class _Publisher:
    def __init__(self, servers: Servers, connection: Connection, destination: Destination, progress: Progress) -> None:
        self._servers, self._connection, self._destination, self._progress = servers, connection, destination, progress
        self._corpus: str = connection.scalar(_CORPUS)
        self._urls = self._damaged = self._deleted = 0
        self._warned: set[str] = set()
        connection.commit()

    def run(self, grace: timedelta, skip_damaged: bool) -> PublishReport:
        with self._destination.explained():
            present = self._destination.claim(self._corpus)
            last = self._last_round()
            self._sweep(last, present, grace)
        publication, base = self._starting_point(last, present)
        begin_snapshot(self._connection)
        current = base
        if (outdated := publications.anything_outdated(self._connection, publication)) or not base:
            snapshot = share_snapshot(self._connection)
            round_ = Round(
                corpus=self._corpus,
                address=self._destination.address,
                s3_endpoint=self._servers.settings().s3_endpoint,
                snapshot=snapshot,
                skip_damaged=skip_damaged,
            )
            ranges = base.ranges if base else [IdRange(FIRST_ID)]
            urls = publications.outdated_urls(self._connection, publication) if base else all_urls(self._connection)
            orders = range_orders(self._connection, ranges, urls, Outdated.WARC_FILE in outdated)
            ranges = self._written(round_, ranges, orders)
            if not base or [one.parts for one in ranges] != [one.parts for one in base.ranges]:
                current = self._commit(publication, last, base, ranges, snapshot.taken_at)
            publications.clear_log(self._connection, publication)
        self._connection.commit()
        assert current
        with self._destination.explained():
            waiting = self._sweep(current, self._destination.part_names(), grace)
        new = [part for part in current.parts() if part.name not in present]
        return PublishReport(
            destination=self._destination.address,
            round=current.round,
            as_of=current.as_of,
            rows={table: sum(part.rows for part in current.parts(table)) for table in TABLE_NAMES},
            urls=self._urls,
            files_written=len(new),
            bytes_written=sum(part.size for part in new),
            files_deleted=self._deleted,
            files_waiting=waiting,
            damaged=self._damaged,
        )

    def _last_round(self) -> Manifest | None:
        try:
            data = self._destination.get(CURRENT)
        except FileNotFoundError:
            return None
        if (last := decode_manifest(data)) is None or last.format > FORMAT:
            unread = f"{self._destination.files.label(CURRENT)} is damaged, or from a later Longline"
            raise LonglineError(f"{unread}: delete it to have the tables written anew")
        return last

    def _starting_point(self, last: Manifest | None, present: set[str]) -> tuple[int, Manifest | None]:
        """The publication, and the last round if the log has all that has changed since."""
        known = publications.find(self._connection, self._destination.address)
        self._connection.commit()
        if last:
            if not known or last.token not in (known.rounds or ()):
                why = "the corpus has no log of what changed since their last round"
            elif last.format != FORMAT:
                why = "their columns have changed"
            elif any(part.name not in present for part in last.parts()):
                why = "some of their files are missing"
            else:
                return known.id, last
            self._progress.warn(f"writing the tables anew, as {why}")
        publication = publications.track(self._connection, self._destination.address)
        self._connection.commit()
        await_writers(self._connection, self._progress.warn)
        return publication, None

    def _written(self, round_: Round, old: list[IdRange], orders: Iterator[RangeOrder]) -> list[IdRange]:
        """Has the workers carry the orders out. A range that is left without files falls to the one before it."""
        ranges, each_second, is_crawling = {one.first: one for one in old}, Every(1), False
        with closing(Errands(self._servers, RangeErrand, self._progress.tend)) as under_way:
            while True:
                if each_second():
                    self._connection.execute(_NOW)  # so that it is not taken for frozen
                    is_crawling = transact(self._servers.engine, lambda present: any_is_busy(present, None))
                # An errand is long, and a crawl's pages wait in the same queue.
                most = max(under_way.processes // 2, 1) if is_crawling else under_way.processes
                for order in islice(orders, max(most - len(under_way), 0)):
                    under_way.send((round_, order), len(order.outdated))
                if not under_way:
                    return [ranges[first] for first in sorted(ranges) if any(ranges[first].parts.values())]
                for report in under_way.take_reports():
                    if report.written is None:
                        raise LonglineError(str(report.error))
                    ranges[report.written.first] = report.written
                    self._urls, self._damaged = self._urls + report.urls, self._damaged + report.damaged
                    self._warn_once(*report.warnings)
                self._warn_once(under_way.trouble)
                self._progress.show(self._urls)

    def _warn_once(self, *lines: str | None) -> None:
        for line in lines:
            if line and line not in self._warned and len(self._warned) < _MOST_WARNINGS:
                self._warned.add(line)
                self._progress.warn(line)

    def _commit(
        self, publication: int, last: Manifest | None, base: Manifest | None, ranges: list[IdRange], as_of: datetime
    ) -> Manifest:
        """The log is cleared only afterwards, so it serves whichever of the two rounds a crash leaves in place."""
        with self._destination.explained():
            present = self._destination.part_names()
        names = {part.name for one in ranges for parts in one.parts.values() for part in parts}
        if not names <= present:
            raise LonglineError(f"files that the workers wrote are not in {self._destination.address}: {NOT_SHARED}")
        token, engine = uuid.uuid4().hex, self._servers.engine
        transact(engine, lambda db: publications.set_rounds(db, publication, [token, *([base.token] if base else [])]))
        now = self._connection.scalar(_NOW)  # which also shows that the turn is still ours
        retired = [*last.retired, (now, [part.name for part in last.parts() if part.name not in names])] if last else []
        manifest = Manifest(
            corpus=self._corpus,
            round=last.round + 1 if last else 1,
            as_of=as_of,
            token=token,
            ranges=ranges,
            retired=[(since, left) for since, all_ in retired if (left := sorted(present.intersection(all_)))],
        )
        with self._destination.explained():
            self._destination.put(CURRENT, manifest.encoded())
        transact(engine, lambda db: publications.set_rounds(db, publication, [token]))
        return manifest

    def _sweep(self, current: Manifest | None, present: set[str], grace: timedelta) -> int:
        """Deletes what failed rounds left, and what was retired `grace` ago. Counts the retired files that stay."""
        unlisted, waiting = set(present), set[str]()
        if current:
            now = self._now()
            unlisted -= {part.name for part in current.parts()}
            waiting = unlisted & {name for since, names in current.retired if since + grace > now for name in names}
        for name in unlisted - waiting:
            self._now()  # without the turn, it might be a file of another's round
            self._destination.delete(PARTS + name)
            self._deleted += 1
        return len(waiting)

    def _now(self) -> datetime:
        now: datetime = self._connection.scalar(_NOW)
        self._connection.commit()
        return now
