"""What a capture is: an answer of a page, as a fetch would judge it, or a file that pages need to be shown."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import replace

from longline.content.archives.entry import Entry, Kind
from longline.core.fetch_results import Capture, Downloaded, NotModified, Redirected, Unusable
from longline.core.http.media_types import HTML_TYPES, Wanted
from longline.core.parse_results import PageResult
from longline.core.reasons import Reason
from longline.core.requisites import Role
from longline.core.settings.model import Settings
from longline.core.states import State
from longline.core.urls.keys import url_id
from longline.core.urls.refusals import refuse_shape
from longline.core.urls.resolve import target_of
from longline.core.visit import VisitUrl
from longline.net.response import Response
from longline.pipeline.fetch.responses import WORTH_ANOTHER_TRY, judge_capture
from longline.pipeline.importing.archived_http import Unreadable, read_response
from longline.pipeline.importing.tally import LeftOut
from longline.plugins.active import wanted_by
from longline.state.timelines import Answer

_whole_range = re.compile(r"(?i)bytes 0-([0-9]{1,18})/([0-9]{1,18})").fullmatch
_OUTCOME = re.compile(rb"(?:status: ([1-9][0-9]{2})\r\n)?state: (skipped|failed|gone)\r\n(?:reason: (\w+)\r\n)?")

Judged = Downloaded | NotModified | Redirected | Unusable | PageResult


@dataclass(slots=True, kw_only=True)
class PageCapture:
    entry: Entry
    result: Judged  # a PageResult once it is parsed, unless it is a 304
    capture: Capture | None
    settings: Settings  # by which its page is read
    status: int | None
    content_hash: bytes | None = None
    size: int = 0  # in memory
    passing: bool = False  # it says nothing of the page, and is never a version
    dom: str | None = None
    confirmed_at: datetime | None = None  # a later 304 in the files confirms the version before it
    neighbours: list[Answer] = field(default_factory=list)  # what the corpus had of that moment

    @property
    def at(self) -> datetime:
        return self.capture.at if self.capture else self.entry.at


@dataclass(frozen=True, slots=True)
class FileCapture:
    entry: Entry
    status: int
    capture: Capture
    content_hash: bytes
    size: int


def judge(
    entry: Entry, block: bytes, cut: str | None, target: VisitUrl, at: datetime, settings: Settings
) -> PageCapture | FileCapture | LeftOut:
    """Raises Unreadable."""
    if entry.kind is Kind.OUTCOME:
        outcome = _outcome_in(block, target, at)
        return PageCapture(entry=entry, result=outcome, capture=None, settings=settings, status=outcome.status)
    response = read_response(entry.url, block, cut, settings.max_page_bytes)
    status, wanted = response.status, wanted_by(settings)
    media_type = wanted.type_of(entry.url, response.headers, response.body) if status < 300 else None
    if status == 206 and not _is_whole(response):
        return LeftOut.PARTIAL
    capture = _capture_of(entry, response, at)
    handled = None if media_type in HTML_TYPES else media_type
    result = judge_capture(target, replace(response, media_type=handled), capture, 1)
    assert isinstance(result, Judged)
    loops = isinstance(result, Redirected) and url_id(result.location or "") == entry.id
    # A redirect to a plainer spelling of its URL is no answer of the page, but a replay needs it.
    respells = loops and isinstance(result, Redirected) and result.location != entry.url
    if entry.role or status == 206 or respells or _is_file(entry, target, media_type, wanted):
        return _as_file(entry, block, cut, response, settings)
    if loops:
        result = Unusable(Reason.TOO_MANY_REDIRECTS, "it redirects to itself", status, target=target)
    passing = loops or status in WORTH_ANOTHER_TRY
    if isinstance(result, Unusable):
        result = replace(result, capture=None if passing else capture)
    page = PageCapture(entry=entry, result=result, capture=capture, settings=settings, status=status, passing=passing)
    page.content_hash, page.size = hashlib.sha256(response.body).digest(), _size_of(response)
    return page


def _is_file(entry: Entry, target: VisitUrl, media_type: str | None, wanted: Wanted) -> bool:
    if _is_robots_txt(entry.url) and not (target.previous and target.previous.is_document):
        return not (entry.is_ours and (media_type is None or wanted.keeps(media_type)))
    if media_type:
        return not wanted.keeps(media_type)
    if entry.is_ours or target.previous:
        return False
    shape = refuse_shape(entry.url, len(entry.url), wanted.extensions)
    return entry.kind is Kind.NOT_MODIFIED or (shape is not None and shape.reason is Reason.EXTENSION)


def _as_file(
    entry: Entry, block: bytes, cut: str | None, response: Response, settings: Settings
) -> FileCapture | LeftOut:
    """A part of a picture or a script is of no use."""
    if response.cut == "length" or len(response.body) > settings.max_requisite_bytes:
        response = read_response(entry.url, block, cut, settings.max_requisite_bytes)
    if response.cut and response.status < 300:
        return LeftOut.TOO_LARGE if len(response.body) >= settings.max_requisite_bytes else LeftOut.PARTIAL
    role = entry.role or (Role.ROBOTS if _is_robots_txt(entry.url) else None)
    capture = replace(_capture_of(entry, response, entry.at), role=role)
    return FileCapture(entry, response.status, capture, hashlib.sha256(response.body).digest(), _size_of(response))


def _capture_of(entry: Entry, response: Response, at: datetime) -> Capture:
    return Capture(response.head, response.raw_body, entry.address, at, 0, response.cut, response.notes)


def _size_of(response: Response) -> int:
    return len(response.head) + max(len(response.body), len(response.raw_body))


def _is_robots_txt(url: str) -> bool:
    return target_of(url) == "/robots.txt"


def _is_whole(partial: Response) -> bool:
    """Browsers ask for sound and video as a range, even when they want it all."""
    found = _whole_range(partial.headers.get("content-range") or "")
    return found is not None and int(found[1]) + 1 == int(found[2])


def _outcome_in(block: bytes, target: VisitUrl, at: datetime) -> PageResult:
    if found := _OUTCOME.fullmatch(block):
        with suppress(ValueError):
            reason = Reason(found[3].decode()) if found[3] else None
            if reason is not Reason.PURGED:
                state, status = State(found[2].decode()), int(found[1]) if found[1] else None
                detail = reason.meaning if reason else None
                return PageResult(
                    target=target, state=state, reason=reason, detail=detail, status=status, captured_at=at
                )
    raise Unreadable("it names no outcome of a page")
