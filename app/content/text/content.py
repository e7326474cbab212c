"""What a page says: its main text and the facts about it."""

import re

from msgspec import Struct
from turbohtml import Document

from longline.content.text.blocks import Block, join_blocks
from longline.content.text.headline import find_headline
from longline.content.text.language import choose_language
from longline.content.text.layout import read_layout
from longline.content.text.main_text import MainText, choose_main_text
from longline.content.text.metadata import MAX_TITLE, one_line, read_metadata
from longline.content.text.soft404 import LONGEST_ERROR_PAGE, is_not_found
from longline.content.text.survey import SENTENCE
from longline.core.errors import UsageError

EXTRACTORS = ("fast", "thorough", "all-text")

_MOST_THOROUGH_BLOCKS = 10_000  # trafilatura's time grows faster than the page
_MOST_THOROUGH_TAGS = 50_000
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


def extract_content(
    document: Document, url: str, extractor: str = "fast", language_header: str | None = None
) -> Content:
    """Read a parsed page. This may change the tree, so take its links first."""
    if extractor not in EXTRACTORS:
        raise UsageError(f"unknown extractor {extractor!r}: choose {', '.join(EXTRACTORS)}")
    metadata = read_metadata(document, url)
    layout = read_layout(document)
    headline = find_headline(layout.blocks, metadata.title)
    head = None if headline.position is None else layout.blocks[headline.position]
    heading = None if head is None else one_line(head.text, MAX_TITLE)
    main = choose_main_text(layout, headline.position, headline.in_title)
    text = fast_text = _storable(join_blocks(main.blocks))
    shown = {block for block in main.blocks if block.box.hidden}  # a script may reveal these
    page_text = _storable(join_blocks([block for block in layout.blocks if not block.box.hidden or block in shown]))
    if extractor == "all-text":
        text = page_text
    elif extractor == "thorough" and len(layout.blocks) <= _MOST_THOROUGH_BLOCKS:
        text = _storable(_thorough_text(document)) or fast_text
    host = _HOST.search(url)
    return Content(
        title=metadata.title or heading,
        description=metadata.description,
        language=choose_language(fast_text, metadata.language, language_header),
        published_at=metadata.published_at,
        text=text,
        page_text=page_text,
        not_found=_is_error_page(metadata.title, None if head and head.box.hidden else heading, main),
        headline=headline.text and _storable(headline.text),
        heading=heading,
        site=host[1] if host else None,
        core_text="" if main.doubtful else fast_text,
        side_text=_lines(main.aside),
        dropped_text=_lines(main.dropped),
        in_sidebar=main.in_sidebar,
        priced=main.priced,
        entry_text=_lines(main.entries),
        subheading=_lines(main.subheadings)[:MAX_TITLE],
    )


def _lines(blocks: list[Block]) -> str:
    return _storable("\n".join([block.text for block in blocks]))


def _is_error_page(title: str | None, heading: str | None, main: MainText) -> bool:
    """Judged by the page's own text, less bare links."""
    blocks = main.dropped + main.aside if main.in_sidebar else main.blocks
    own, size = [], 0
    for block in blocks:
        # An application may carry its error message hidden in every page.
        if block.linked < 0.7 and not block.marked and not (block.box.hidden and block.size < SENTENCE):
            own.append(block)
            if (size := size + block.size) > LONGEST_ERROR_PAGE:
                return False
    if len(own) > 2 and any(block.box.tag == "pre" for block in own):  # a manual's example
        return False
    return is_not_found(title, heading, "\n".join(block.text for block in own))


def _thorough_text(document: Document) -> str:
    try:
        import trafilatura
    except ImportError as error:
        raise UsageError("the thorough extractor needs trafilatura: pip install 'longline[thorough]'") from error
    html = _storable(document.html)
    if html.count("<") > _MOST_THOROUGH_TAGS:
        return ""
    try:
        return trafilatura.extract(html, include_comments=False) or ""
    except RecursionError:
        return ""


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
