"""Turns a fetched requisite into WARC records, and finds what it needs in turn."""

import hashlib

from msgspec.structs import replace

from longline.content.html.isolation import OutOfTime, cpu_limit
from longline.content.requisites.finder import needs_of_requisite
from longline.core.fetch_results import Downloaded, FetchResult, Redirected, Unusable
from longline.core.http.content_encoding import decode_body
from longline.core.http.headers import parse_head
from longline.core.parse_results import ParsedRequisiteResult, RequisiteResult
from longline.core.plain_text import one_line
from longline.core.reasons import Reason
from longline.core.requisites import Needs, Role
from longline.core.settings.model import Settings
from longline.core.states import State
from longline.state.warc.record_format import archived_as


def parse_requisite(result: FetchResult, settings: Settings) -> ParsedRequisiteResult:
    if not isinstance(result, Downloaded | Redirected | Unusable):
        return result
    target, capture, role = result.target, result.capture, result.target.role or Role.MEDIA
    archived = archived_as(target.url, replace(capture, role=role)) if capture else None
    read = RequisiteResult(target=target, state=State.STORED, status=result.status, archived=archived)
    if isinstance(result, Unusable):
        return replace(read, state=result.state, reason=result.reason, detail=result.detail)
    if isinstance(result, Redirected):
        onward = {result.location: role} if result.location else {}
        return replace(read, state=State.REDIRECTED, reason=Reason.REDIRECT, detail=result.location, needs=onward)

    headers = parse_head(result.capture.head)[1]
    body = decode_body(result.capture.raw_body, headers, settings.max_requisite_bytes)
    needs: Needs = {}
    detail = None
    try:
        with cpu_limit(settings.parse_deadline):
            needs = needs_of_requisite(body[: settings.max_page_bytes], target.url, headers, role)
    except OutOfTime:
        detail = "what it loads could not be read within parse_deadline"
    return replace(
        read,
        detail=detail,
        validators=result.validators,
        content_hash=hashlib.sha256(body).digest(),
        size=len(body),
        media_type=one_line(headers.media_type() or "", 100) or None,
        needs=needs,
    )
