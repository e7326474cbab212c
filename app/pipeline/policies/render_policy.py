"""Which pages to render: the mode of each host, and whether a page arrived as an empty shell."""

import re

from msgspec.structs import replace

from longline.core.parse_results import PageResult
from longline.core.plain_text import one_line
from longline.core.reasons import Reason
from longline.core.settings.controls import patterns_of
from longline.core.settings.model import Settings
from longline.core.states import Rendering, State
from longline.core.urls.resolve import host_of
from longline.core.visit import VisitUrl
from longline.pipeline.policies.traps.shapes import form_of

_BARE = 200  # characters of visible text: a heading, a few links and a footer
_FRAMED = 1500  # the same with menus, around a place that a script is to fill
_SCRIPTS_LOOKED_AT = 200
_SCRIPT = re.compile(rb"<script\b([^<>]{0,2000})>", re.IGNORECASE)
_is_data = re.compile(rb"""\stype\s*=\s*["']?(?!\s*["']|module|[\w/-]*(?:java|ecma)script)\w""", re.IGNORECASE).search
_has_empty_mount = re.compile(
    rb"""<(?:app-root|(?:div|main|section)\s[^<>]{0,200}?(?<![\w-])id\s*=\s*["']?"""
    rb"""(?:app|root|main|content|__next|__nuxt|___gatsby|q-app|svelte|react-root|app-root)(?=["'\s>]))"""
    rb"[^<>]{0,500}>\s{0,200}(?:loading[^<]{0,20})?</",
    re.IGNORECASE,
).search


def mode_of(settings: Settings, host: str) -> str:
    """Of the patterns in `render_hosts`, the nearest wins."""
    patterns = patterns_of(host) if settings.render_hosts else ()
    return next(filter(None, map(settings.render_hosts.get, patterns)), settings.render)


def is_on(settings: Settings) -> bool:
    return any(mode != "never" for mode in (settings.render, *settings.render_hosts.values()))


def is_for_browser(url: str, shell: bool, settings: Settings) -> bool:
    """Of an HTML page."""
    mode = mode_of(settings, host_of(url))
    return mode == "always" or (mode == "auto" and shell)


def looks_like_shell(visible_text: str, body: bytes) -> bool:
    """An ordinary page costs one look at a length."""
    if len(visible_text) >= _FRAMED:
        return False
    scripts = zip(_SCRIPT.finditer(body), range(_SCRIPTS_LOOKED_AT), strict=False)
    if all(_is_data(script[1]) for script, _ in scripts):
        return False
    return len(visible_text) < _BARE or _has_empty_mount(body) is not None


def as_shell(page: PageResult, settings: Settings) -> PageResult:
    """Marks a parsed page. A run that does not render leaves a rendered copy as it is."""
    if page.extracted is None:
        return page
    if was_rendered(page.target) and mode_of(settings, host_of(page.target.url)) == "never":
        return keeping_copy(page, "it is a shell, and the mode is now never")
    shell = replace(page.extracted, rendering=Rendering.SHELL)
    return replace(page, extracted=shell, phrases=page.phrases if _may_be_trap(page) else None)


def _may_be_trap(page: PageResult) -> bool:
    """That shells say nothing new is no sign of a trap, unless they lead on to more of their kind."""
    own, links = {shape.name for shape in form_of(page.target.url).shapes}, page.outlinks.links.values()
    return bool(own) and any(shape.name in own for link in links for shape in form_of(link).shapes)


def was_rendered(target: VisitUrl) -> bool:
    previous = target.previous
    return previous is not None and previous.is_document and previous.rendering is Rendering.RENDERED


def keeping_copy(page: PageResult, cause: str) -> PageResult:
    """A failure never replaces a document."""
    failure = PageResult(target=page.target, state=State.FAILED, reason=Reason.RENDER, detail=one_line(cause))
    return replace(failure, status=page.status, robots_sitemaps=page.robots_sitemaps)


def needs_body(target: VisitUrl, settings: Settings) -> bool:
    """Whether a recrawl must not settle for a 304, as the content may change behind the same bytes."""
    if target.previous is None or target.feed_kind or target.previous.media_type:
        return False
    return is_for_browser(target.url, target.previous.rendering is not None, settings)
