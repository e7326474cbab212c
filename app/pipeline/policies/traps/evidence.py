"""Judges the pages that a host gave for the first time: did each bring new content, or links to any?"""

import struct
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple
from urllib.parse import unquote

from longline.core.batch import FoundLink
from longline.core.parse_results import Echo, PageResult
from longline.core.reasons import Reason
from longline.core.urls.keys import url_id
from longline.pipeline.policies.traps.echoes import is_variation
from longline.pipeline.policies.traps.gate import unique_id
from longline.pipeline.policies.traps.phrases import ENOUGH, TITLE
from longline.pipeline.policies.traps.shapes import Form, Shape, form_of
from longline.pipeline.policies.traps.yields import Yields, note_barren, note_fruitful, pack_yields, read_yields

_REMEMBERED = 4096  # phrases of a host; what is forgotten counts as new, which errs towards fetching
_NEW_SHARE = 0.1


class TrapVerdict(NamedTuple):
    shapes: str  # the host's yields and phrases, to be stored in place of the old
    phrases: bytes
    stale: list[str]  # the pages that said nothing new
    variants: set[str]  # the ids that the pages would have without one of their parameters
    ended_cuts: list[str]  # by shape


def variants_of(pages: Iterable[PageResult]) -> set[str]:
    return {shape.rest for page in pages for shape in form_of(page.target.url).shapes if shape.rest}


def judge_host(
    shapes: str | None,
    phrases: bytes,
    pages: Sequence[PageResult],
    known: set[str],
    copies: Container[str],
    leads: Mapping[str | None, Sequence[FoundLink]],
) -> TrapVerdict:
    """Errors count for nothing: without links, they end by themselves.

    `known` are those of the pages' variants that were fetched before, and `leads` the new links of each page.
    """
    yields, memory = read_yields(shapes), dict.fromkeys(struct.unpack(f"<{len(phrases) // 4}I", phrases))
    forms = {page.target.id: form_of(page.target.url) for page in pages}
    # A page with a plain URL may be folded for its text, and yet show a new picture.
    repeats = {page for page, form in forms.items() if page in copies and (form.parameters or form.tokens)}
    freshness = {
        p.target.id: _remember(memory, p.phrases) and p.target.id not in repeats and p.reason is not Reason.SOFT_404
        for p in pages
        if p.phrases is not None
    }
    echoes = {p.target.id: (_echoed(memory, p.echo), p.target.url) for p in pages if p.echo and p.phrases is not None}
    stale, ended, variants = [], [], set[str]()
    for page in pages:
        form, location = forms[page.target.id], page.outlinks.location
        end = url_id(location) if location else page.target.id  # a redirect is as good as what it led to
        echoed, url = echoes.get(end, (None, ""))
        read, fresh = end in freshness, freshness.get(end) and not echoed
        links = [
            link
            for link in (() if fresh else leads.get(end, ()))
            if not (echoed and is_variation(url, link.url, of_facets=echoed == "facets"))
        ]
        if read and not fresh:
            stale.append(page.target.id)
        for shape in form.shapes:
            telling = read and (shape.rest is None or shape.rest in known)
            if telling and not fresh and not any(_leads_on(link, form, shape, yields) for link in links):
                note_barren(yields, shape, of_counter=echoed == "counter" and freshness[end])
            elif note_fruitful(yields, shape, telling=telling):
                ended.append(shape.name)
        if read and (own := {shape.rest for shape in form.shapes if shape.rest}):
            variants |= own | {unique_id(form, yields)}
            known = known | own
    kept = list(memory)[-_REMEMBERED:]
    return TrapVerdict(pack_yields(yields), struct.pack(f"<{len(kept)}I", *kept), stale, variants, ended)


def _remember(memory: dict[int, None], phrases: dict[int, int]) -> bool:
    """Whether enough of them are new."""
    new = sum(weight for phrase, weight in phrases.items() if phrase not in memory)
    _renew(memory, phrases)
    return new > 0 and new >= min(ENOUGH, _NEW_SHARE * sum(weight for weight in phrases.values() if weight != TITLE))


def _echoed(memory: dict[int, None], echo: Echo) -> Literal["facets", "counter"] | None:
    """What the page's URL has that is all its news, if it has no other."""
    whole = [] if echo.without_tokens is None else [echo.without_tokens]
    facets, counter = (marks and all(mark in memory for mark in marks) for marks in (echo.without_facets, whole))
    _renew(memory, echo.without_facets + whole)
    return "facets" if facets else "counter" if counter else None


def _renew(memory: dict[int, None], phrases: Iterable[int]) -> None:
    for phrase in phrases:
        memory.pop(phrase, None)
        memory[phrase] = None


def _leads_on(link: FoundLink, page: Form, shape: Shape, yields: Yields) -> bool:
    """Whether a new link promises more than another page of the same shape, or of one that is doing badly."""
    target = form_of(link.url)
    comes_back = len(page.path) > 1 and page.path in unquote(link.url.partition("?")[2])  # as in /login?next=…
    if target.origin != page.origin or comes_back:
        return False
    if any(
        other.name == shape.name or (other.name in yields and yields[other.name].suspect) for other in target.shapes
    ):
        return False
    names = dict(target.parameters)
    if shape.parameter in names or (shape.rest and not shape.parameter and target.tokens and page.tokens):
        return False
    return target.path != page.path or not any(name in names for name, _ in page.parameters)
