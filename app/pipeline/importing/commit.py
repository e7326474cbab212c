"""Stores some imported captures in one transaction, with the steps of the store stage."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from longline.content.archives.entry import Entry
from longline.core.errors import LonglineError
from longline.core.fetch_results import NotModified
from longline.core.parse_results import Fold, ParsedPageResult, WarcRecord
from longline.core.runs import RunKind
from longline.core.settings.model import Settings
from longline.core.states import Work
from longline.core.urls.keys import host_id_of
from longline.core.visit import PreviousFetch, VisitUrl
from longline.pipeline.importing.joining import join_batch
from longline.pipeline.importing.judging import FileCapture, PageCapture
from longline.pipeline.importing.placement import Placement, place
from longline.pipeline.importing.preparation import DEPTH, neighbours_of
from longline.pipeline.importing.tally import LeftOut, Taken, Tally
from longline.pipeline.store.decision import Decision, records_of
from longline.pipeline.store.ended_visit import EndedVisit
from longline.pipeline.store.page_rows import write_rows
from longline.pipeline.store.requisite_imports import keep_imported
from longline.pipeline.store.wall_guard import Guarded
from longline.state import batches, bodies, pages, purges, runs, versions


class Load(NamedTuple):
    """No page is in it twice."""

    pages: list[PageCapture]  # parsed
    files: list[FileCapture]
    known: list[Entry]  # their pages only join the batch

    @property
    def size(self) -> int:
        return sum(one.size for one in self.pages) + sum(one.size for one in self.files)


class Committed(NamedTuple):
    tally: Tally
    again: list[Entry]  # another process has stored something of their moment since they were prepared
    unconfirmed: list[Entry]  # 304s


def commit(
    connection: Connection,
    batch: int,
    load: Load,
    proposals: Sequence[Fold],
    settings: Settings,
    write_bytes: Callable[[list[WarcRecord]], None],
) -> Committed:
    ids = [entry.id for entry in (*load.known, *(one.entry for one in load.pages))]
    # A visit has claimed its URLs and an import has not, so two might else each write the first version of a page.
    for host in sorted(set(map(host_id_of, ids))):
        purges.hold_off_stores(connection, host)
    before, purged = pages.lock_stored(connection, ids), purges.barred_among(connection, ids)
    near = neighbours_of(connection, [one.entry for one in load.pages])
    again = {one.entry.id: one.entry for one in load.pages if near.get(one.entry.id, []) != one.neighbours}
    captures = [one for one in load.pages if one.entry.id not in purged and one.entry.id not in again]
    placed = place(connection, captures, before, settings.storage)

    files = keep_imported(connection, batch, [(one.entry.url, one.status, one.capture) for one in load.files], settings)
    records = [*records_of(connection, placed.versions), *placed.records, *files.records]
    write_bytes(records)
    bodies.note_imported_digests(connection, _digests(placed, captures, load.files if files.added else ()))
    versions.add_older(connection, placed.older)

    visit = EndedVisit(set(), Work.PAGE, batches.read_rules(connection, batch), settings, [], list(proposals))
    results: list[ParsedPageResult] = [*placed.same, *placed.replaced]
    touched = {one.target.id: before[one.target.id] for one in results if one.target.id in before}
    decision = Decision(visit, results, touched, set(), Guarded(results), [], placed.same, placed.replaced)
    decision.confirmations.extend(placed.confirmations)
    # The store would have mirrors and the copies of a failing page asked for.
    written = write_rows(connection, decision, replace(settings, detect_mirrors=False))
    pages.keep(connection, placed.kept)
    kept = {copy.id for copy in placed.kept} - {one.target.id for one in results}
    written.results.extend(NotModified(target=one.result.target) for one in captures if one.entry.id in kept)

    left_out = {page for page, verdict in placed.verdicts.items() if verdict is LeftOut.NOTHING_TO_CONFIRM}
    present = (before.keys() - purged - left_out - again.keys()) & set(ids)
    entries = (entry for entry in (*load.known, *(one.entry for one in captures)) if entry.id in present)
    others = [VisitUrl(entry.id, entry.url, DEPTH, previous=PreviousFetch(0, False)) for entry in entries]
    counts = join_batch(connection, written, others, [one.result for one in placed.older])
    if batches.is_being_deleted(connection, batch):
        raise LonglineError(f"batch {visit.rules.name} is being deleted")
    if counts or records or placed.older or results:
        runs.join_or_begin(connection, batch, RunKind.IMPORT, loading=True)
        runs.count(connection, batch, counts, RunKind.IMPORT)

    tally = Tally(verdict for page, verdict in placed.verdicts.items() if page not in left_out)
    tally[LeftOut.PURGED] += len(load.pages) - len(captures) - len(again)
    tally.update(
        {Taken.FILE: files.added, Taken.KNOWN: len(load.known) + len(load.files) - files.added - files.left_out}
    )
    tally[LeftOut.PURGED] += files.left_out
    return Committed(tally, list(again.values()), [one.entry for one in captures if one.entry.id in left_out])


def _digests(placed: Placement, captures: Sequence[PageCapture], files: Sequence[FileCapture]) -> dict[bytes, set[str]]:
    """By content hash, the digests that the archive gave each body."""
    named, found = {one.entry.id: one.entry.digest for one in captures}, defaultdict(set)
    pairs = [(one.extracted.signature.content_hash, named[one.target.id]) for one in placed.versions if one.extracted]
    for content_hash, digest in pairs + [(one.content_hash, one.entry.digest) for one in files]:
        if digest:
            found[content_hash].add(digest)
    return found
