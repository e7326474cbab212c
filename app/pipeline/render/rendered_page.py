"""Makes a page's outcome anew from its rendered DOM, or says in it why there is none."""

from collections.abc import Iterable

from msgspec.structs import replace

from longline.content.fingerprints.hashes import change_hash, exact_band, rendered_hash, shell_hash
from longline.content.html.charset import html_of
from longline.core.http.headers import parse_head
from longline.core.outcomes import Capture, Outcome, Parsed, Print
from longline.core.plain_text import one_line
from longline.core.settings.model import Settings
from longline.core.urls.keys import url_id
from longline.net.browser.browser_messages import Answer, NotRendered, Rendered
from longline.pipeline.parse.page_parser import parse_outcomes
from longline.pipeline.policies.render_policy import SHELL_NOTE, keeping_copy, was_rendered
from longline.pipeline.render.relay import is_same_site
from longline.pipeline.render.render_job import response_of
from longline.plugins.active import readers_stamp
from longline.plugins.readers import Fetched, call_extractors, page_argument
from longline.state.warc.record_format import block_of, dom_record, text_record

_HEADERS_THAT_STAND = ("x-robots-tag", "link", "content-language")
_MISSES_NAMED = 3


class _NoStrikes:
    """A page that kills its worker is not tried again, so there is nothing to count."""

    def count(self, page_id: str) -> int:
        return 0

    def on_trial(self, page_id: str, strikes: int) -> None:
        return


def as_it_came(page: Outcome, settings: Settings) -> Answer:
    """The response for the browser, which is to read it in the charset that we found."""
    assert page.record and page.parsed
    headers, body = response_of(page.record, settings.max_page_bytes)
    media_type = "application/xhtml+xml" if headers.media_type() == "application/xhtml+xml" else "text/html"
    fields = [(name, value) for name, value in headers if name.lower() != "content-type"]
    fields.append(("Content-Type", f"{media_type}; charset={page.parsed.charset}"))
    return Answer(200, fields, body)


def with_dom(page: Outcome, rendered: Rendered, settings: Settings) -> Outcome:
    """Raises NotRendered if the page is better off as it came."""
    assert page.capture and page.record and page.parsed
    dom, misses = rendered.html.encode(), _describe(rendered.missed)
    new = _parse(page, page.capture, dom, settings)
    if new.reason == "parse":
        raise NotRendered(f"its DOM cannot be parsed: {new.detail}")
    went_to = rendered.went_to if rendered.went_to and url_id(rendered.went_to) != page.target.id else None
    notes = [*_own_notes(page.capture), *(_own_notes(new.capture) if new.capture else ()), *rendered.notes, *misses]
    capture = replace(page.capture, notes=tuple(dict.fromkeys(map(one_line, notes))))
    if new.reason == "noindex":
        return replace(new, rendering=None)
    if went_to and new.rendering == page.rendering == "shell":
        new = replace(new, state="redirected", reason="script", detail=None, location=went_to, parsed=None)
    if new.parsed is None:
        return replace(new, capture=capture, record=page.record, rendering=None)

    _require_gain(page, new, rendered, misses)
    at, url = capture.at, page.target.url
    parsed = replace(
        _with_hash(new.parsed, rendered_hash(page.parsed.print.content_hash, dom)),
        text_record=text_record(url, at, page.record.id, _text(new.parsed)),
        size=page.parsed.size,
        charset=page.parsed.charset,
    )
    return replace(
        new,
        capture=capture,
        record=page.record,
        parsed=parsed,
        links=new.links | {url_id(went_to): went_to} if went_to and not new.nofollow else new.links,
        rendering="rendered",
        dom_record=dom_record(url, at, page.record.id, dom),
    )


def without_dom(page: Outcome, cause: str) -> Outcome:
    """An unrendered shell says nothing of its page: not that it is a copy or missing, nor that it changed."""
    assert page.capture and page.parsed
    if was_rendered(page):
        return keeping_copy(page, cause)
    capture = replace(page.capture, notes=(*_own_notes(page.capture), one_line(f"not rendered: {cause}")))
    failed = replace(page, capture=capture, rendering="failed")
    if page.rendering != "shell":
        return failed
    parsed = _with_hash(page.parsed, shell_hash(page.parsed.print.content_hash, page.target.id))
    parsed = replace(parsed, print=Print(page.target.id, parsed.print.content_hash, parsed.print.bands[:1], None, None))
    return replace(failed, state="fetched", reason=None, detail=None, parsed=parsed)


def with_fields(page: Outcome, settings: Settings) -> Outcome:
    """Calls the extractors on what will be stored: the DOM if there is one, and else the page as it came."""
    capture, parsed, stamp = page.capture, page.parsed, readers_stamp(settings)
    if not (settings.extractors and page.state == "fetched" and capture and parsed and page.record):
        return replace(page, read_by=stamp)
    headers, body = response_of(page.record, settings.max_page_bytes)
    html = block_of(page.dom_record.data).decode() if page.dom_record else html_of(body, parsed.charset)
    fetched, text = Fetched(page.target.url, None, headers, body, capture.cut is not None), _text(parsed)
    fields, faults = call_extractors(page_argument(fetched, parsed, html, text), {}, settings, lambda: None)
    return replace(
        page,
        capture=replace(capture, notes=(*capture.notes, *map(one_line, faults))),
        parsed=replace(parsed, fields=fields or None, text_hash=change_hash(text, fields, None)),
        read_by=None if faults else stamp,
    )


def _parse(page: Outcome, capture: Capture, dom: bytes, settings: Settings) -> Outcome:
    """As if the server had sent the DOM, so that every rule of the parse stage sees it."""
    fields = [f"{name}: {value}" for name, value in parse_head(capture.head)[1] if name.lower() in _HEADERS_THAT_STAND]
    head = "\r\n".join(["HTTP/1.1 200 OK", "Content-Type: text/html; charset=utf-8", *fields, "", ""])
    fetched = Outcome(
        replace(page.target, prior=None),
        "fetched",
        requested=True,
        status=page.status,
        capture=replace(capture, head=head.encode("latin-1"), raw_body=dom, cut=None, notes=()),
        etag=page.etag,
        last_modified=page.last_modified,
        sitemaps=page.sitemaps,
    )
    (parsed,) = parse_outcomes([fetched], replace(settings, extractors=()), _NoStrikes(), lambda: None)
    return replace(parsed, target=page.target)


def _require_gain(page: Outcome, new: Outcome, rendered: Rendered, misses: list[str]) -> None:
    assert page.parsed and new.parsed
    causes = "; ".join([*(note.removeprefix("rendered in part: ") for note in rendered.notes), *misses])
    before, after = _text(page.parsed), _text(new.parsed)
    if page.rendering != "shell" and (new.rendering == "shell" or not after) and len(after) < len(before):
        raise NotRendered("its scripts left it empty" + (f"; {causes}" if causes else ""))
    nothing_new = after in (before, "") and new.links.keys() <= page.links.keys()
    if page.rendering == "shell" and nothing_new and (causes or not after):
        raise NotRendered(causes or "its scripts drew no text")
    outages = [(url, answer) for url, answer in rendered.missed if answer.transient]
    if was_rendered(page) and (own := [miss for miss in outages if is_same_site(miss[0], page.target.url)]):
        raise NotRendered("; ".join(_describe(own)))


def _text(parsed: Parsed) -> str:
    return block_of(parsed.text_record.data).decode()


def _own_notes(capture: Capture) -> Iterable[str]:
    return (note for note in capture.notes if note != SHELL_NOTE)


def _describe(missed: list[tuple[str, Answer]]) -> list[str]:
    lines = [f"the browser did not get {one_line(url, 150)} ({answer.trouble})" for url, answer in missed]
    lines = list(dict.fromkeys(lines))
    more = len(lines) - _MISSES_NAMED
    return [*lines[:_MISSES_NAMED], *([f"nor {more:,} more"] if more > 0 else [])]


def _with_hash(parsed: Parsed, content_hash: bytes) -> Parsed:
    bands = [exact_band(content_hash), *parsed.print.bands[1:]]
    return replace(parsed, print=replace(parsed.print, content_hash=content_hash, bands=bands))
