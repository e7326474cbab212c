"""Reads a body with the HTML parser or a handler, and then with the user's extractors."""

import dataclasses
import hashlib
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from longline.content.fingerprints.hashes import is_told_by_bytes
from longline.content.html.charset import html_of
from longline.content.html.isolation import OutOfTime, Strikes, Unparsable, cpu_limit, parse_safely
from longline.content.html.page import ParsedPage, ParseOptions
from longline.content.requisites.finder import needs_of_page
from longline.core.fetch_results import CUTS, Capture
from longline.core.http.content_encoding import decode_body
from longline.core.http.headers import Headers, parse_head
from longline.core.parse_results import Echo, PluginFaults
from longline.core.plain_text import one_line
from longline.core.reasons import Reason
from longline.core.requisites import Needs
from longline.core.settings.model import Settings
from longline.core.settings.plugin_names import label_of
from longline.core.settings.recipe import Recipe, recipe_for
from longline.core.settings.site_rules import NO_SITE_RULES
from longline.core.states import State
from longline.core.urls.keys import url_id
from longline.core.urls.resolve import host_of
from longline.core.visit import VisitUrl
from longline.pipeline.policies.render_policy import is_for_browser, looks_like_shell
from longline.pipeline.policies.traps.echoes import echo_of
from longline.pipeline.policies.traps.phrases import TITLE, phrases_of
from longline.plugins.active import handler_for, wanted_by
from longline.plugins.readers import Fetched, HandlerFailed, extract, handle
from longline.plugins.runner import Waiting

_HEADERS_OF_DOM = ("x-robots-tag", "link", "content-language")  # the others speak only of the bytes that were sent


class Reading(Struct, frozen=True):
    page: ParsedPage
    recipe: Recipe
    size: int
    content_hash: bytes
    phrases: dict[int, int] | None
    parser_trouble: str | None = None  # why the fallback parser read it
    fields: dict[str, Any] = field(default_factory=dict)
    faults: PluginFaults = field(default_factory=dict)  # of extractors
    told_by_bytes: bool = False
    shell: bool = False
    fields_pending: bool = False  # the render stage calls the extractors
    echo: Echo | None = None
    requisites: Needs = field(default_factory=dict)


class Unread(Struct, frozen=True):
    state: State
    reason: Reason
    detail: str
    handler: str | None = None  # the label of the one that failed


class BodyReader:
    """For one visit. `waiting` is called each second while a plug-in works."""

    def __init__(self, settings: Settings, strikes: Strikes | None, waiting: Waiting, *, anchors: bool) -> None:
        self._settings, self._strikes, self._waiting = settings, strikes, waiting
        wanted = wanted_by(settings, waiting)
        self._options = ParseOptions(settings.robots_token, settings.extractor, settings.max_links, anchors, wanted)

    def read(self, target: VisitUrl, capture: Capture) -> Reading | Unread:
        settings, (_, headers) = self._settings, parse_head(capture.head)
        body = decode_body(capture.raw_body, headers, settings.max_page_bytes)
        fetched = Fetched(target.url, capture.media_type, headers, body, capture.cut is not None)
        reading = self._by_handler(fetched, capture) if capture.media_type else self._html(target, body, headers)
        may_wait = settings.extractors and not capture.media_type
        if may_wait and isinstance(reading, Reading) and is_for_browser(target.url, reading.shell, settings):
            return replace(reading, fields_pending=True)
        return self._with_fields(reading, fetched, None)

    def read_stored(
        self, target: VisitUrl, capture: Capture, headers: Headers, body: bytes, dom: str | None
    ) -> Reading | Unread:
        fetched = Fetched(target.url, capture.media_type, headers, body, capture.cut is not None)
        if capture.media_type:
            return self._with_fields(self._by_handler(fetched, capture), fetched, None)
        reading = self._html(target, body, headers) if dom is None else self.read_dom(target, dom, headers)
        return self._with_fields(reading, fetched, dom)

    def read_dom(self, target: VisitUrl, dom: str, headers: Headers) -> Reading | Unread:
        """Without the extractors."""
        return self._html(target, dom, Headers([pair for pair in headers if pair[0].lower() in _HEADERS_OF_DOM]))

    def _html(self, target: VisitUrl, html: bytes | str, headers: Headers) -> Reading | Unread:
        url, recipe = target.url, self._recipe(target.url)
        options = (
            dataclasses.replace(self._options, rules=recipe.rules) if recipe.rules != NO_SITE_RULES else self._options
        )
        if target.robots_token:
            options = dataclasses.replace(options, token=target.robots_token)
        if isinstance(html, str):
            options = dataclasses.replace(options, rendered=True)
        try:
            page, trouble = parse_safely(
                target.id, html, url, headers, options, self._settings.parse_deadline, self._strikes
            )
        except Unparsable as error:
            return Unread(State.FAILED, Reason.PARSE, str(error))
        content, body = page.content, html.encode() if isinstance(html, str) else html
        phrases = phrases_of(url, content.title, content.text, body) if self._settings.detect_traps else None
        echo = echo_of(url, content.title, content.text, body, page.links.values()) if phrases else None
        shell, content_hash = looks_like_shell(content.page_text, body), hashlib.sha256(body).digest()
        page = self._as_ruled(page, url)
        read = Reading(page, recipe, len(body), content_hash, phrases, trouble, content.fields, shell=shell, echo=echo)
        return self._with_requisites(read, html, url, headers) if self._settings.archive else read

    def _with_requisites(self, reading: Reading, html: bytes | str, url: str, headers: Headers) -> Reading:
        page = reading.page
        try:
            with cpu_limit(self._settings.parse_deadline):
                text = html if isinstance(html, str) else html_of(html, page.charset)
                return replace(reading, requisites=needs_of_page(text, url, page.charset, headers))
        except OutOfTime:
            note = "its requisites could not be read within parse_deadline"
            return replace(reading, page=replace(page, notes=(*page.notes, note)))

    def _as_ruled(self, page: ParsedPage, url: str) -> ParsedPage:
        lifted = page.noindex and self._settings.controls.ignores(host_of(url), "noindex")
        return replace(page, noindex=None) if lifted else page

    def _recipe(self, url: str) -> Recipe:
        return recipe_for(self._settings, host_of(url))

    def _with_fields(self, reading: Reading | Unread, fetched: Fetched, dom: str | None) -> Reading | Unread:
        if isinstance(reading, Unread) or not self._settings.extractors:
            return reading
        page = reading.page
        if page.noindex or page.content.not_found or moves_on(page, fetched.url):  # extractors see only documents
            return reading
        fields, faults = extract(fetched, page, dom, reading.fields, self._settings, self._waiting)
        return replace(reading, fields=fields, faults=faults)

    def _by_handler(self, fetched: Fetched, capture: Capture) -> Reading | Unread:
        media_type = one_line(fetched.media_type or "", 100)
        if (handler := handler_for(media_type, self._settings)) is None:  # it was switched off after the fetch
            return Unread(State.SKIPPED, Reason.NOT_HTML, media_type)
        try:
            page, fields = handle(handler, fetched, self._options, self._settings, self._waiting)
        except HandlerFailed as error:
            detail = f"{error}; {CUTS[capture.cut]}" if capture.cut else str(error)
            return Unread(State.FAILED, Reason.HANDLER, detail, label_of(handler))
        content, content_hash = page.content, hashlib.sha256(fetched.body).digest()
        by_bytes, phrases = is_told_by_bytes(content), None
        if self._settings.detect_traps:  # a gallery is no trap, though its pictures say nothing
            new_file = {int.from_bytes(content_hash[:4]): TITLE}
            phrases = new_file if by_bytes else phrases_of(fetched.url, content.title, content.text, b"")
        return Reading(
            self._as_ruled(page, fetched.url),
            self._recipe(fetched.url),
            len(fetched.body),
            content_hash,
            phrases,
            fields=fields,
            told_by_bytes=by_bytes,
        )


def moves_on(page: ParsedPage, url: str) -> bool:
    return page.refresh is not None and url_id(page.refresh) != url_id(url)
