"""What a page says: its main text and the facts about it."""

import re
from typing import Any

from msgspec import Struct
from turbohtml import Document

from longline.content.text.block_facts import FRAME
from longline.content.text.blocks import HEADINGS, Block, join_blocks
from longline.content.text.element_roles import HIDDEN
from longline.content.text.language import choose_language
from longline.content.text.layout import in_detail
from longline.content.text.metadata import MAX_TITLE, one_line
from longline.content.text.outline import outline_of
from longline.content.text.page_parts import PageParts, sort_blocks
from longline.content.text.selection import EXTRACTORS, select_blocks
from longline.content.text.soft404 import LONGEST_ERROR_PAGE, is_not_found
from longline.content.text.wall_signs import asks_for_an_answer, sign_of
from longline.core.settings.site_rules import NO_SITE_RULES, SiteRules
from longline.core.walls import SHORT_TEXT, WallKind

__all__ = ["EXTRACTORS", "Content", "extract_content"]

_SENTENCE = 100  # bytes
_HOST = re.compile(r"//([^/?#]*)")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class Content(Struct, frozen=True):
    title: str | None
    description: str | None
    language: str | None
    published_at: str | None  # ISO 8601: a date, or a date-time with its offset
    text: str  # the main text
    page_text: str  # all visible text
    not_found: bool
    headings: frozenset[str] | None = None  # the lines of `text` that are headings, if its format says
    # The rest serves fingerprints, and is the same whichever extractor made `text`.
    headline: str | None = None  # the title less the site's name, with the main heading if that says something else
    heading: str | None = None
    site: str | None = None
    core_text: str | None = None  # the fast main text; empty if that may be only the site's template
    side_text: str | None = None  # prose outside it, less menus, adverts and notices
    dropped_text: str = ""  # what the fast extractor left out around the main text, less those and sidebars
    in_sidebar: bool = False  # the main text came from a sidebar, and `dropped_text` is all that stands beside it
    entry_text: str = ""  # the main text's lists, tables and series of entries
    subheading: str = ""  # the first headings under the main one, a line each
    priced: bool = False  # a price stands by the heading
    outline: str = ""  # the headings and link targets of `text`, whose change is a change of the document
    fields: dict[str, Any] = {}  # that site rules picked
    unmatched: tuple[str, ...] = ()  # the site rules that matched nothing
    sign: WallKind | None = None  # if it looks like a wall
    asks: bool = False  # it is little but a form with one field


def extract_content(
    document: Document,
    url: str,
    extractor: str = "fast",
    language_header: str | None = None,
    rules: SiteRules = NO_SITE_RULES,
) -> Content:
    """Read a parsed page. This may change the tree, so take its links first."""
    page = select_blocks(document, url, extractor, rules=rules)
    metadata, blocks, headline = page.metadata, page.layout.blocks, page.headline
    head = None if headline.position is None else blocks[headline.position]
    heading = None if head is None else one_line(head.text, MAX_TITLE)
    parts = sort_blocks(blocks, page.facts, page.fast_verdicts, headline.position) if page.facts else PageParts()
    text, main = _storable(page.text), page.kept(page.fast_verdicts)
    is_text = page.verdicts is page.fast_verdicts and len(parts.core) == len(main)
    core_text = text if is_text else _storable(join_blocks(in_detail(parts.core)))
    revealed = set(main)  # a script may show what is hidden
    on_page = (*page.shown.blocks, *page.rules.outside, *page.rules.dropped)
    visible = [block for block in on_page if not block.box.roles & HIDDEN or block in revealed]
    host = _HOST.search(url)
    return Content(
        title=metadata.title or heading,
        description=metadata.description,
        language=choose_language(core_text, metadata.language, language_header),
        published_at=metadata.published_at,
        text=text,
        page_text=_storable(join_blocks(visible)),
        not_found=_is_error_page(metadata.title, None if head and head.box.roles & HIDDEN else heading, parts),
        headings=frozenset(_lines([block for block in page.detailed if block.box.tag in HEADINGS]).splitlines()),
        headline=headline.text and _storable(headline.text),
        heading=heading,
        site=host[1] if host else None,
        core_text="" if parts.doubtful else core_text,
        side_text=_lines(parts.aside),
        dropped_text=_lines(parts.dropped),
        in_sidebar=parts.in_sidebar,
        priced=parts.priced,
        entry_text=_lines(parts.entries),
        subheading=_lines(parts.subheadings)[:MAX_TITLE],
        outline=_storable(outline_of(page.detailed, url)),
        fields=page.rules.fields,
        unmatched=tuple(page.rules.unmatched),
        sign=sign_of(document, metadata.title, heading, core_text) if len(core_text) <= SHORT_TEXT else None,
        asks=len(core_text) <= SHORT_TEXT and asks_for_an_answer(document, core_text),
    )


def _lines(blocks: list[Block]) -> str:
    return _storable("\n".join([block.text for block in blocks]))


def _is_error_page(title: str | None, heading: str | None, parts: PageParts) -> bool:
    """Judged by the page's own text, less bare links."""
    blocks = parts.dropped if parts.in_sidebar else parts.core
    own, size = [], 0
    for block in blocks:
        # An application may carry its error message hidden in every page.
        unseen = block.box.roles & HIDDEN and block.size < _SENTENCE
        if max(block.linked, block.controls) < 0.7 and not (unseen or block.box.roles & FRAME):
            own.append(block)
            if (size := size + block.size) > LONGEST_ERROR_PAGE:
                return False
    if len(own) > 2 and any(block.box.tag == "pre" for block in own):  # a manual's example
        return False
    return is_not_found(title, heading, "\n".join(block.text for block in own))


def _storable(text: str) -> str:
    """PostgreSQL takes no NUL, and UTF-8 has no lone surrogates."""
    if "\0" not in text:
        if text.isascii():
            return text
        try:
            text.encode()
        except UnicodeEncodeError:
            pass
        else:
            return text
    return _UNSTORABLE.sub("\ufffd", text)
