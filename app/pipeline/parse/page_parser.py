"""The parse stage: turns a fetched response into links, content, a fingerprint and WARC records."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from longline.content.fingerprints.hashes import change_hash, exact_band, is_told_by_bytes
from longline.content.fingerprints.minhash import fingerprint
from longline.content.html.isolation import Strikes, Unparsable, parse_safely
from longline.content.html.page import ParsedPage, ParseOptions
from longline.core.http.content_encoding import decode_body
from longline.core.http.headers import parse_head
from longline.core.outcomes import SOUP_NOTE, Capture, Outcome, Parsed, Print, State
from longline.core.plain_text import one_line
from longline.core.settings.model import Settings
from longline.core.urls.keys import url_id
from longline.pipeline.parse.feed_parser import parse_listing
from longline.pipeline.policies.render_policy import FIELDS_PENDING, as_shell, is_for_browser, looks_like_shell
from longline.pipeline.policies.topic import read_topic
from longline.pipeline.policies.traps.phrases import TITLE, phrases_of
from longline.plugins.active import handler_for, readers_stamp, wanted_by
from longline.plugins.readers import Fetched, HandlerFailed, extract, handle
from longline.state.warc.record_format import response_record, text_record

_CUTS = {
    "length": "the body was cut at max_page_bytes",
    "time": "the body was cut at fetch_deadline",
    "disconnect": "the body broke off",
}


class _Reading(Struct, frozen=True):
    page: ParsedPage
    trouble: str | None
    size: int
    content_hash: bytes
    phrases: dict[int, int] | None
    fields: dict[str, Any] = field(default_factory=dict)
    faults: Sequence[str] = ()  # of extractors
    told_by_bytes: bool = False
    shell: bool = False
    fields_pending: bool = False  # the render stage calls the extractors


class _Unread(Struct, frozen=True):
    state: State
    reason: str
    detail: str


def parse_outcomes(
    outcomes: Sequence[Outcome], settings: Settings, strikes: Strikes, before_page: Callable[[], None]
) -> list[Outcome]:
    """Takes all the pages through each step in turn, which is a tenth faster: its code stays in the CPU's caches."""
    if outcomes and outcomes[0].target.listing:
        listings = []
        for outcome in outcomes:
            before_page()
            listings.append(parse_listing(outcome))
        return listings
    anchors = bool(settings.scorer) or any(outcome.target.topic for outcome in outcomes)
    wanted, stamp = wanted_by(settings, before_page), readers_stamp(settings, before_page)
    options = ParseOptions(settings.robots_token, settings.extractor, settings.max_links, anchors, wanted)
    readings = []
    for outcome in outcomes:
        before_page()
        readings.append(_read(outcome, settings, options, strikes, before_page))
    prints = [
        _print(o.target.id, r) if isinstance(r, _Reading) else None for o, r in zip(outcomes, readings, strict=True)
    ]
    archived = list(map(_archive, outcomes))
    if stamp:
        archived = [replace(outcome, read_by=stamp) for outcome in archived]
    judged = zip(map(_judge, archived, readings, prints), readings, strict=True)
    return [as_shell(o, settings) if isinstance(r, _Reading) and r.shell else o for o, r in judged]


def _read(
    outcome: Outcome, settings: Settings, options: ParseOptions, strikes: Strikes, waiting: Callable[[], None]
) -> _Reading | _Unread | None:
    capture, target = outcome.capture, outcome.target
    if capture is None or outcome.state != "fetched":
        return None
    _, headers = parse_head(capture.head)
    body = decode_body(capture.raw_body, headers, settings.max_page_bytes)
    if capture.media_type:
        fetched = Fetched(target.url, capture.media_type, headers, body, capture.cut is not None)
        return _read_by_handler(fetched, capture, settings, options, waiting)
    try:
        page, trouble = parse_safely(target.id, body, target.url, headers, options, settings.parse_deadline, strikes)
    except Unparsable as error:
        return _Unread("failed", "parse", str(error))
    phrases = phrases_of(target.url, page.content.title, page.content.text, body) if settings.detect_traps else None
    content_hash, shell = hashlib.sha256(body).digest(), looks_like_shell(page.content.page_text, body)
    pending = bool(settings.extractors) and is_for_browser(target.url, shell, settings)
    if pending or not _is_for_extractors(page, target.url, settings):
        return _Reading(page, trouble, len(body), content_hash, phrases, shell=shell, fields_pending=pending)
    fetched = Fetched(target.url, None, headers, body, capture.cut is not None)
    fields, faults = extract(fetched, page, {}, settings, waiting)
    return _Reading(page, trouble, len(body), content_hash, phrases, fields, faults, shell=shell)


def _read_by_handler(
    fetched: Fetched, capture: Capture, settings: Settings, options: ParseOptions, waiting: Callable[[], None]
) -> _Reading | _Unread:
    media_type = one_line(fetched.media_type or "", 100)
    if (handler := handler_for(media_type, settings)) is None:  # it was switched off after the fetch
        return _Unread("skipped", "not_html", media_type)
    try:
        page, fields = handle(handler, fetched, options, settings, waiting)
    except HandlerFailed as error:
        return _Unread("failed", "handler", f"{error}; {_CUTS[capture.cut]}" if capture.cut else str(error))
    faults: list[str] = []
    if _is_for_extractors(page, fetched.url, settings):
        fields, faults = extract(fetched, page, fields, settings, waiting)
    content, content_hash = page.content, hashlib.sha256(fetched.body).digest()
    by_bytes, phrases = is_told_by_bytes(content), None
    if settings.detect_traps:  # a gallery is no trap, though its pictures say nothing
        new_file = {int.from_bytes(content_hash[:4]): TITLE}
        phrases = new_file if by_bytes else phrases_of(fetched.url, content.title, content.text, b"")
    return _Reading(page, None, len(fetched.body), content_hash, phrases, fields, faults, by_bytes)


def _is_for_extractors(page: ParsedPage, url: str, settings: Settings) -> bool:
    """They see only what will be a document."""
    return bool(settings.extractors) and not (page.noindex or page.content.not_found or _moves_on(page, url))


def _moves_on(page: ParsedPage, url: str) -> bool:
    return page.refresh is not None and url_id(page.refresh) != url_id(url)


def _archive(outcome: Outcome) -> Outcome:
    """Even a page that cannot be read is archived: a later release may do better."""
    if outcome.capture is None:
        return outcome
    record = response_record(outcome.target.url, outcome.capture)
    return replace(outcome, record=record, capture=replace(outcome.capture, raw_body=b""))


def _judge(outcome: Outcome, reading: _Reading | _Unread | None, page_print: Print | None) -> Outcome:
    capture, record, target = outcome.capture, outcome.record, outcome.target
    if isinstance(reading, _Unread):
        return replace(outcome, state=reading.state, reason=reading.reason, detail=reading.detail)
    if not (reading and page_print and capture and record):
        return outcome
    page = reading.page
    noted = replace(capture, notes=_notes(capture, reading))
    outcome = replace(
        outcome, capture=noted, links=page.links, nofollow=page.nofollow, anchors=page.anchors, feeds=page.feeds
    )
    if target.topic:
        outcome = replace(outcome, topic_score=_topic_score(target.topic, page))
    if reading.faults:  # the next visit must bring the body again
        outcome = replace(outcome, read_by=None)
    if _moves_on(page, target.url):
        return replace(outcome, state="redirected", reason="refresh", location=page.refresh)
    outcome = replace(outcome, phrases=reading.phrases)
    if page.noindex:
        return replace(
            outcome, state="skipped", reason="noindex", detail=one_line(page.noindex), capture=None, record=None
        )

    content = page.content
    parsed = Parsed(
        page_print,
        change_hash(content.text, reading.fields, reading.content_hash if reading.told_by_bytes else None),
        text_record(target.url, capture.at, record.id, content.text),
        reading.size,
        page.charset,
        content.title,
        content.description,
        content.language,
        content.published_at,
        page.canonical,
        capture.media_type,
        reading.fields or None,
    )
    if reading.fields_pending:
        outcome = replace(outcome, read_by=FIELDS_PENDING)
    if content.not_found:
        return replace(outcome, state="skipped", reason="soft_404", detail='a "not found" page', parsed=parsed)
    return replace(outcome, parsed=parsed)


def reread(outcome: Outcome, html: str, settings: Settings, strikes: Strikes) -> Outcome:
    """Gives a page that another batch stored what this batch needs of it: its links' text and its topic score."""
    target, headers = (
        outcome.target,
        parse_head(b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n")[1],
    )
    options = ParseOptions(settings.robots_token, "fast", settings.max_links, anchors=True)
    try:
        page, _ = parse_safely(target.id, html.encode(), target.url, headers, options, settings.parse_deadline, strikes)
    except Unparsable:
        return outcome
    return replace(
        outcome, anchors=page.anchors, topic_score=_topic_score(target.topic, page) if target.topic else None
    )


def _topic_score(topic: str, page: ParsedPage) -> float:
    return round(read_topic(topic).score_page(page.content.title, page.content.text), 3)


def _print(page_id: str, reading: _Reading) -> Print:
    page, content_hash = reading.page, reading.content_hash
    similar = fingerprint(page.content)
    bands = [exact_band(content_hash), *(similar.bands if similar else ())]
    return Print(
        page_id, content_hash, bands, similar.sketch if similar else None, page.canonical and url_id(page.canonical)
    )


def _notes(capture: Capture, reading: _Reading) -> tuple[str, ...]:
    page, trouble = reading.page, reading.trouble
    notes = [*capture.notes, *page.notes, *reading.faults]
    if capture.cut:
        notes.append(_CUTS[capture.cut])
    if page.bad_links:
        notes.append(f"{page.bad_links:,} links are not valid URLs")
    if trouble:
        notes.append(f"{SOUP_NOTE}, as the fast parser {trouble}")
    return tuple(map(one_line, notes))
