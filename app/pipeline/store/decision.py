"""The commit's first step: locks a visit's pages, and decides what becomes of each and which records are written."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace
from sqlalchemy import Connection

from longline.core.fetch_results import NotModified, Unusable
from longline.core.parse_results import Archived, PageResult, ParsedPageResult, WarcRecord
from longline.core.reasons import Reason
from longline.core.settings.model import Settings
from longline.core.states import DOCUMENT_STATES, State
from longline.core.stored_values import KeptCopy, StoredPage
from longline.core.urls.keys import host_id_of
from longline.pipeline.parse.page_parser import page_without_text
from longline.pipeline.policies.replacement import is_gone, is_same_document, kept_copy
from longline.pipeline.store.ended_visit import EndedVisit
from longline.pipeline.store.wall_guard import Guarded, guard
from longline.state import bodies, pages, purges, seeds, versions
from longline.state.purges import PurgedRange
from longline.state.versions import Confirmation
from longline.state.warc.record_format import Body, not_modified_record, request_record, revisit_record


@dataclass(frozen=True, slots=True)
class Decision:
    visit: EndedVisit
    results: list[ParsedPageResult]
    before: dict[str, StoredPage]
    purged: set[str]  # these must not be stored
    guarded: Guarded
    kept: list[KeptCopy] = field(default_factory=list)
    same: list[PageResult] = field(default_factory=list)  # the same document, in a new version
    replaced: list[PageResult] = field(default_factory=list)  # or new
    confirmations: list[Confirmation] = field(default_factory=list)
    records: list[WarcRecord] = field(default_factory=list)

    def new_bodies(self) -> dict[str, bytes]:
        """The content hash of each body that no record held before, by its record."""
        whole = {record.id for record in self.records if record.payload_digest}
        return {
            one.archived.record.id: one.extracted.signature.content_hash
            for one in self.same + self.replaced
            if one.archived and one.extracted and one.archived.record.id in whole
        }


def decide(connection: Connection, visit: EndedVisit, settings: Settings) -> Decision:
    results = [result for result in visit.results if isinstance(result, ParsedPageResult)]
    requested = [result.target.id for result in results if isinstance(result, PageResult | NotModified)]
    if not requested:
        return Decision(visit, results, {}, set(), Guarded(results))
    under_way = purges.of_hosts(connection, {queue.host for queue in visit.queues})
    before = pages.lock_stored(connection, requested)
    purged = _purged(connection, requested, before, under_way)
    guarded = guard(connection, visit, [one for one in results if one.target.id not in purged], before, settings)
    results = guarded.results + [one for one in results if one.target.id in purged]
    decision = Decision(visit, results, before, purged, guarded)
    unmodified = []
    for place, result in enumerate(results):
        if not isinstance(result, PageResult | NotModified) or result.target.id in decision.purged:
            continue
        old = before.get(result.target.id)
        if isinstance(result, NotModified):
            if old and old.state in DOCUMENT_STATES:
                unmodified.append(result)
                continue
            result = results[place] = _as_failure(result)
        if old and result.status == 404 and old.id in guarded.believed:
            old = old._replace(misses=int(guarded.believed[old.id]))  # the guard, not the count, confirms it
        if old and (kept := kept_copy(result, old)):
            decision.kept.append(kept)
        elif old and is_same_document(result, old):
            decision.same.append(result)
        else:
            decision.replaced.append(replace(result, state=State.GONE) if is_gone(result, old) else result)
    decision.records.extend(records_of(connection, decision.same + decision.replaced))
    decision.kept.extend(KeptCopy(one.target.id, misses=0) for one in unmodified)
    confirm_unmodified(connection, unmodified, decision.confirmations, decision.records)
    for page, held in guarded.archived.items():
        decision.records.append(held.record)
        decision.confirmations.append(Confirmation(page, held.capture.at, None, held.record.id))
    return decision


def _purged(
    connection: Connection, ids: Collection[str], before: Mapping[str, StoredPage], ranges: Sequence[PurgedRange]
) -> set[str]:
    purged = {page for page, old in before.items() if old.reason == Reason.PURGED}
    purged |= {page for purge in ranges for page in ids if purge.first_id <= page <= purge.last_id}
    if purged and all(purge.finished for purge in ranges):
        named = seeds.among(connection, purged)  # a purge removes its URLs from the seeds, so these were named since
        if named and ranges:
            purges.reopen_hosts(connection, set(map(host_id_of, named)))
        purged -= named
    return purged


def _as_failure(answer: NotModified) -> PageResult:
    """For a 304 where no document is stored that it could confirm."""
    failure = Unusable(Reason.of_status(304), "HTTP 304 Not Modified", 304, answer.capture, target=answer.target)
    return replace(page_without_text(failure, None), robots_sitemaps=answer.robots_sitemaps)


def records_of(connection: Connection, results: Sequence[PageResult]) -> Iterator[WarcRecord]:
    archived = [(result.target.url, result.archived, result.extracted) for result in results if result.archived]
    responses = [(url, own, read.signature.content_hash if read else None) for url, own, read in archived]
    for records, (_, _, read) in zip(response_records(connection, responses), archived, strict=True):
        yield from records
        if read:
            yield from filter(None, (read.text_record, read.dom_record))


def response_records(
    connection: Connection, responses: Sequence[tuple[str, Archived, bytes | None]]
) -> Iterator[list[WarcRecord]]:
    """Each has its URL and content hash. One whose body is stored already becomes a revisit record."""
    offered: dict[bytes, Body] = {}
    for url, own, content_hash in responses:
        if content_hash:
            offered.setdefault(content_hash, Body(own.record.id, own.capture.at, url, own.record.payload_digest))
    holders = bodies.claim_bodies(connection, offered)
    for url, own, content_hash in responses:
        record = own.record
        if content_hash and (body := holders[content_hash]).record != record.id:
            record = revisit_record(record.id, url, own.capture, body)
        yield [record, own.request] if own.request else [record]


def confirm_unmodified(
    connection: Connection,
    unmodified: Sequence[NotModified],
    confirmations: list[Confirmation],
    records: list[WarcRecord],
) -> None:
    """Adds to the two lists."""
    current = versions.current_of(connection, [one.target.id for one in unmodified]) if unmodified else {}
    for answer in unmodified:
        target, capture = answer.target, answer.capture
        if capture and (version := current.get(target.id)):
            record = not_modified_record(target.url, replace(capture, role=target.role), *version)
            request = request_record(target.url, capture.at, record.id, capture.request) if capture.request else None
            records += filter(None, (record, request))
            confirmations.append(
                Confirmation(target.id, capture.at, version.fetched_at, record.id, request.id if request else None)
            )
