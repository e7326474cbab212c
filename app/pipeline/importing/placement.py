"""Decides where each capture goes: in place of its page's present state, into its history, or beside both."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import replace
from sqlalchemy import Connection

from longline.core.errors import LonglineError
from longline.core.fetch_results import Capture, NotModified
from longline.core.http.headers import parse_head
from longline.core.parse_results import PageResult, WarcRecord
from longline.core.reasons import Reason
from longline.core.settings.storage_location import StorageLocation
from longline.core.states import State
from longline.core.stored_values import KeptCopy, StoredPage
from longline.pipeline.importing.judging import PageCapture
from longline.pipeline.importing.tally import LeftOut, Taken
from longline.pipeline.policies.replacement import is_gone, is_same_document, kept_copy
from longline.state import timelines
from longline.state.timelines import Earlier, Present
from longline.state.versions import Confirmation, OlderVersion
from longline.state.warc.record_format import not_modified_record, response_record, split_response
from longline.state.warc.record_reader import read_block


@dataclass(slots=True)
class Placement:
    verdicts: dict[str, Taken | LeftOut] = field(default_factory=dict)  # by page
    same: list[PageResult] = field(default_factory=list)
    replaced: list[PageResult] = field(default_factory=list)
    older: list[OlderVersion] = field(default_factory=list)
    kept: list[KeptCopy] = field(default_factory=list)
    confirmations: list[Confirmation] = field(default_factory=list)
    records: list[WarcRecord] = field(default_factory=list)  # of those

    @property
    def versions(self) -> list[PageResult]:
        return [*self.same, *self.replaced, *(one.result for one in self.older)]


def place(
    connection: Connection, captures: Sequence[PageCapture], before: Mapping[str, StoredPage], storage: StorageLocation
) -> Placement:
    """For parsed captures of distinct pages, which the caller has locked."""
    present, placement = timelines.present_of(connection, before) if before else {}, Placement()
    older = {one.entry.id: one for one in captures if not _is_latest(one, present.get(one.entry.id))}
    asked = (one for one in captures if one.entry.id in older or isinstance(one.result, NotModified))
    earlier = timelines.in_force(connection, {one.entry.id: (one.at, _named_version(one)) for one in asked})
    following = timelines.next_seen(connection, {page: one.at for page, one in older.items()})
    for one in captures:
        page, result = one.entry.id, one.result
        then, now = earlier.get(page), present.get(page)
        is_last_visit = page not in older and (now is None or one.at >= now.checked_at)
        if isinstance(result, NotModified):
            placement.verdicts[page] = _confirm(one, then, storage, placement, is_last_visit)
            continue
        assert isinstance(result, PageResult)
        old = before.get(page) if page not in older else then.page if then else None
        # What another corpus took for the page's next version, it had already weighed against the one before.
        kept = kept_copy(result, old) if old and not one.entry.follows else None
        if kept or one.passing or (result.reason is Reason.RENDER and one.capture):
            placement.verdicts[page] = _hold_back(one, placement)
            if now is None:  # it has no version, so that any capture of a page may take its place
                placement.replaced.append(result)
                placement.kept.append(KeptCopy(page, 0, result.detail, at=one.at))
            elif kept and is_last_visit and result.reason is not Reason.TOO_MANY_REDIRECTS:
                placement.kept.append(replace(kept, at=one.at))
            continue
        result = replace(result, captured_at=one.at, state=State.GONE if is_gone(result, old) else result.state)
        if now and page in older:
            until = min(filter(None, (following[page], one.confirmed_at)), default=now.known_at or one.at)
            placement.older.append(OlderVersion(result, one.at, until, old.version_at if old else None))
        else:
            (placement.same if old and is_same_document(result, old) else placement.replaced).append(result)
        taken = Taken.OLDER if page in older else Taken.PRESENT
        placement.verdicts[page] = LeftOut.NOINDEX if one.capture and result.reason is Reason.NOINDEX else taken
    return placement


def _is_latest(one: PageCapture, page: Present | None) -> bool:
    return page is None or ((page.known_at is None or one.at > page.known_at) and one.confirmed_at is None)


def _named_version(one: PageCapture) -> datetime | None:
    """Other tools round the date, and need not have had the version from the corpus's own capture of it."""
    return one.entry.refers_to.at if one.entry.is_ours and isinstance(one.result, NotModified) else None


def _hold_back(one: PageCapture, placement: Placement) -> Taken:
    if one.capture is None:
        return Taken.AUXILIARY
    placement.records.append(record := response_record(one.entry.url, one.capture, one.entry.held_id))
    placement.confirmations.append(Confirmation(one.entry.id, one.at, None, record.id))
    return Taken.HELD


def _confirm(
    one: PageCapture, version: Earlier | None, storage: StorageLocation, placement: Placement, is_last_visit: bool
) -> Taken | LeftOut:
    assert one.capture
    if not (version and version.record and version.page.version_at and version.page.state == State.STORED):
        return LeftOut.NOTHING_TO_CONFIRM
    if not _named_version(one) and _is_for_another(one.capture, version, storage):
        return LeftOut.NOTHING_TO_CONFIRM
    page, since = one.entry.id, version.page.version_at
    placement.records.append(not_modified_record(one.entry.url, one.capture, version.record, version.url, since))
    placement.confirmations.append(Confirmation(page, one.at, since, placement.records[-1].id))
    if is_last_visit:
        placement.kept.append(KeptCopy(page, misses=0, at=one.at))
    return Taken.CONFIRMATION


def _is_for_another(answer: Capture, version: Earlier, storage: StorageLocation) -> bool:
    """Whoever got the 304 may have had a version that this corpus lacks. An ETag varies with the content coding."""
    with suppress(LonglineError):
        if version.place:
            own, theirs = parse_head(split_response(read_block(storage, version.place))[0]), parse_head(answer.head)
            pairs = [(own[1].get(name), theirs[1].get(name)) for name in ("etag", "last-modified")]
            agree = [_bare(first) == _bare(second) for first, second in pairs if first and second]
            return bool(agree) and not any(agree)
    return False


def _bare(validator: str) -> str:
    return validator.removeprefix("W/").strip('"').removesuffix("-gzip")
