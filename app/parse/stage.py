"""The parse stage: turns a fetched response into links, content, a fingerprint and WARC records."""

import hashlib
from dataclasses import replace

from longline.dedup.fingerprint import fingerprint, text_hash
from longline.fetch.decoding import decode_body
from longline.fetch.headers import parse_head
from longline.outcomes import Capture, Outcome, Parsed, Print
from longline.parse.isolation import Strikes, Unparsable, parse_safely
from longline.parse.page import ParsedPage, ParseOptions
from longline.plain_text import one_line
from longline.settings.model import Settings
from longline.storage.records import response_record, text_record
from longline.urls.keys import url_id

_CUTS = {
    "length": "the body was cut at max_page_bytes",
    "time": "the body was cut at fetch_deadline",
    "disconnect": "the body broke off",
}


def parse_outcome(outcome: Outcome, settings: Settings, strikes: Strikes) -> Outcome:
    capture, target = outcome.capture, outcome.target
    if capture is None:
        return outcome
    # Even a page that cannot be read is archived: a later release may do better.
    record = response_record(target.url, capture)
    outcome = replace(outcome, record=record, capture=replace(capture, raw_body=b""))
    if outcome.state != "fetched":
        return outcome

    _, headers = parse_head(capture.head)
    body = decode_body(capture.raw_body, headers, settings.max_page_bytes)
    options = ParseOptions(settings.robots_token, settings.extractor, settings.max_links)
    try:
        page, trouble = parse_safely(target.id, body, target.url, headers, options, settings.parse_deadline, strikes)
    except Unparsable as error:
        return replace(outcome, state="failed", reason="parse", detail=str(error))

    noted = replace(capture, raw_body=b"", notes=_notes(capture, page, trouble))
    outcome = replace(outcome, capture=noted, links=page.links, nofollow=page.nofollow)
    if page.refresh and url_id(page.refresh) != target.id:
        return replace(outcome, state="redirected", reason="refresh", location=page.refresh)
    if page.noindex:
        return replace(
            outcome, state="skipped", reason="noindex", detail=one_line(page.noindex), capture=None, record=None
        )

    content = page.content
    parsed = Parsed(
        _print(target.id, body, page),
        text_hash(content.text),
        text_record(target.url, capture.at, record.id, content.text),
        len(body),
        page.charset,
        content.title,
        content.description,
        content.language,
        content.published_at,
        page.canonical,
    )
    if content.not_found:
        return replace(outcome, state="skipped", reason="soft_404", detail='a "not found" page', parsed=parsed)
    return replace(outcome, parsed=parsed)


def _print(page_id: str, body: bytes, page: ParsedPage) -> Print:
    """The content hash serves as one more band, so that exact copies are found the same way as near ones."""
    content_hash = hashlib.sha256(body).digest()
    similar = fingerprint(page.content)
    bands = [int.from_bytes(content_hash[:8], signed=True), *(similar.bands if similar else ())]
    return Print(
        page_id, content_hash, bands, similar.sketch if similar else None, page.canonical and url_id(page.canonical)
    )


def _notes(capture: Capture, page: ParsedPage, trouble: str | None) -> tuple[str, ...]:
    notes = [*capture.notes, *page.notes]
    if capture.cut:
        notes.append(_CUTS[capture.cut])
    if page.bad_links:
        notes.append(f"{page.bad_links:,} links are not valid URLs")
    if trouble:
        notes.append(f"read by Beautiful Soup, as the fast parser {trouble}")
    return tuple(map(one_line, notes))
