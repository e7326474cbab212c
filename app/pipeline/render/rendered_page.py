"""Makes a page's result anew from its rendered DOM, or says in it why there is none."""

from collections.abc import Iterable

from msgspec.structs import replace

from longline.content.fingerprints.hashes import change_hash, exact_band, rendered_hash, shell_hash
from longline.content.html.charset import html_of
from longline.core.parse_results import Archived, Extracted, PageResult, Signature
from longline.core.plain_text import one_line
from longline.core.reasons import Reason
from longline.core.requisites import joined
from longline.core.settings.model import Settings
from longline.core.states import Rendering, State
from longline.core.urls.keys import url_id
from longline.core.urls.routes import without_route
from longline.net.browser.browser_messages import Answer, NotRendered, Rendered
from longline.pipeline.parse.page_parser import parse_dom
from longline.pipeline.policies.render_policy import keeping_copy, was_rendered
from longline.pipeline.render.relay import is_same_site
from longline.pipeline.render.render_job import response_of
from longline.plugins.active import readers_stamp
from longline.plugins.readers import Fetched, call_extractors, page_argument
from longline.state.warc.record_format import block_of, dom_record

_MISSES_NAMED = 3


def as_it_came(page: PageResult, settings: Settings) -> Answer:
    """The response for the browser, which is to read it in the charset that we found."""
    assert page.archived and page.extracted
    headers, body = response_of(page.archived.record, settings.max_page_bytes)
    media_type = "application/xhtml+xml" if headers.media_type() == "application/xhtml+xml" else "text/html"
    fields = [(name, value) for name, value in headers if name.lower() != "content-type"]
    fields.append(("Content-Type", f"{media_type}; charset={page.extracted.charset}"))
    return Answer(200, fields, body)


def with_dom(page: PageResult, rendered: Rendered, settings: Settings) -> PageResult:
    """Raises NotRendered if the page is better off as it came."""
    assert page.archived and page.extracted
    capture, before, misses = page.archived.capture, page.extracted, _describe(rendered.missed)
    new = parse_dom(page, rendered.html, settings)
    new = replace(new, requisites=joined(page.requisites, new.requisites, rendered.asked))
    if new.reason is Reason.PARSE:
        raise NotRendered(f"its DOM cannot be parsed: {new.detail}")
    if new.archived is None:  # it says noindex
        return new
    after, outlinks = new.extracted, new.outlinks
    new = replace(new, archived=_noting(page.archived, [*new.archived.capture.notes, *rendered.notes, *misses]))
    stays = not rendered.went_to or url_id(rendered.went_to) == url_id(without_route(page.target.url))
    went_to = None if stays else rendered.went_to
    if after is None:
        return new
    if went_to and after.rendering is before.rendering is Rendering.SHELL:
        moved = replace(new, state=State.REDIRECTED, reason=Reason.SCRIPT, detail=None, extracted=None)
        return replace(moved, outlinks=replace(outlinks, location=went_to))

    _require_gain(page, new, rendered, misses)
    dom = rendered.html.encode()
    after = replace(
        _with_hash(after, rendered_hash(before.signature.content_hash, dom)),
        size=before.size,
        charset=before.charset,
        fallback_parser=before.fallback_parser or after.fallback_parser,
        rendering=Rendering.RENDERED,
        dom_record=dom_record(page.target.url, capture.at, page.archived.record.id, dom),
    )
    if went_to and not outlinks.nofollow:
        outlinks = replace(outlinks, links=outlinks.links | {url_id(went_to): went_to})
    return replace(new, extracted=after, outlinks=outlinks)


def without_dom(page: PageResult, cause: str) -> PageResult:
    """An unrendered shell says nothing of its page: not that it is a copy or missing, nor that it changed."""
    assert page.archived and page.extracted
    if was_rendered(page.target):
        return keeping_copy(page, cause)
    read = replace(page.extracted, rendering=Rendering.FAILED)
    failed = replace(page, archived=_noting(page.archived, [f"not rendered: {cause}"]), extracted=read)
    if page.extracted.rendering is not Rendering.SHELL:
        return failed
    own_hash = shell_hash(read.signature.content_hash, page.target.id)
    read = replace(read, signature=Signature(page.target.id, own_hash, [exact_band(own_hash)], None, None))
    return replace(failed, state=State.STORED, reason=None, detail=None, extracted=read)


def with_fields(page: PageResult, settings: Settings) -> PageResult:
    """Calls the extractors on what will be stored: the DOM if there is one, and else the page as it came."""
    archived, read, stamp = page.archived, page.extracted, readers_stamp(settings)
    if not (settings.extractors and page.state is State.STORED and archived and read):
        return replace(page, read_by=stamp)
    headers, body = response_of(archived.record, settings.max_page_bytes)
    html = block_of(read.dom_record.data).decode() if read.dom_record else html_of(body, read.charset)
    fetched, own_text = Fetched(page.target.url, None, headers, body, archived.capture.cut is not None), _text(read)
    fields, faults = call_extractors(
        page_argument(fetched, read, html, own_text), read.fields or {}, settings, lambda: None
    )
    read = replace(read, fields=fields or None, plugin_faults=faults, text_hash=change_hash(own_text, fields, None))
    return replace(page, archived=_noting(archived, faults.values()), extracted=read, read_by=None if faults else stamp)


def _require_gain(page: PageResult, new: PageResult, rendered: Rendered, misses: list[str]) -> None:
    assert page.extracted and new.extracted
    causes = "; ".join([*rendered.shortfalls, *misses])
    before, after = _text(page.extracted), _text(new.extracted)
    was_shell, is_shell = (read.rendering is Rendering.SHELL for read in (page.extracted, new.extracted))
    if not was_shell and (is_shell or not after) and len(after) < len(before):
        raise NotRendered("its scripts left it empty" + (f"; {causes}" if causes else ""))
    nothing_new = after in (before, "") and new.outlinks.links.keys() <= page.outlinks.links.keys()
    if was_shell and nothing_new and (causes or not after):
        raise NotRendered(causes or "its scripts drew no text")
    outages = [(url, answer) for url, answer in rendered.missed if answer.transient]
    if was_rendered(page.target) and (own := [miss for miss in outages if is_same_site(miss[0], page.target.url)]):
        raise NotRendered("; ".join(_describe(own)))


def _text(read: Extracted) -> str:
    return block_of(read.text_record.data).decode()


def _noting(archived: Archived, notes: Iterable[str]) -> Archived:
    distinct = dict.fromkeys([*archived.capture.notes, *map(one_line, notes)])
    return replace(archived, capture=replace(archived.capture, notes=tuple(distinct)))


def _describe(missed: list[tuple[str, Answer]]) -> list[str]:
    lines = [f"the browser did not get {one_line(url, 150)} ({answer.trouble})" for url, answer in missed]
    lines = list(dict.fromkeys(lines))
    more = len(lines) - _MISSES_NAMED
    return [*lines[:_MISSES_NAMED], *([f"nor {more:,} more"] if more > 0 else [])]


def _with_hash(read: Extracted, content_hash: bytes) -> Extracted:
    own_bands = [exact_band(content_hash), *read.signature.bands[1:]]
    return replace(read, signature=replace(read.signature, content_hash=content_hash, bands=own_bands))
