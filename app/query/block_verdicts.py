"""Each block of a stored page, with whether it is in the text and why."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from jinja2 import Environment, PackageLoader
from sqlalchemy import Connection
from turbohtml import Element

from longline.content.html.page import tree_of
from longline.content.text.blocks import Box
from longline.content.text.main_text import Verdict
from longline.content.text.selection import select_blocks
from longline.core.errors import LonglineError
from longline.core.plain_text import plain
from longline.core.settings.batch_settings import NO_SETTINGS, BatchSettings, read_with
from longline.core.settings.model import Settings
from longline.core.settings.recipe import recipe_for
from longline.core.settings.site_rules import SiteRules
from longline.query.documents import Document
from longline.state.page_readers import readers_of

_LEVELS = 4  # of a block's selector
_is_plain_name = re.compile(r"[A-Za-z_][\w-]{0,60}", re.ASCII).fullmatch
_REASONS = {
    Verdict.LIKELY_CONTENT: "it looks like content",
    Verdict.SHAPED_LIKE_CONTENT: "it is within the content and has its shape, whatever its class or id",
    Verdict.PART_OF_MANUAL: "it is within the content of a manual",
    Verdict.HEADLINE: "it is the main heading",
    Verdict.NOTHING_BETTER: "the page has nothing that looks more like content",
    Verdict.CHOSEN_BY_EXTRACTOR: "the setting extractor keeps it",
    Verdict.BEYOND_LIMIT: "the page is too long to be judged this far",
    Verdict.CHOSEN_BY_RULE: "--content matches it",
    Verdict.LIKELY_BOILERPLATE: "it looks like part of the site's template",
    Verdict.HIDDEN: "it is hidden",
    Verdict.NOTICE: "it looks like a dialog or a notice",
    Verdict.CONTROL: "it is a button, or a link in a menu, a header or an aside",
    Verdict.CAPTION: "it is the caption of a picture in an article",
    Verdict.REPEATS_TITLE: "it repeats the title",
    Verdict.LEFT_BY_EXTRACTOR: "the setting extractor leaves it out",
    Verdict.OUTSIDE_RULE: "it is outside --content",
    Verdict.DROPPED_BY_RULE: "--drop matches it",
}


@dataclass(frozen=True, kw_only=True)
class BlockVerdict:
    kept: bool
    why: str
    selector: str  # CSS for the elements around it, to start a site rule from
    text: str


@dataclass(frozen=True)
class Preview:
    blocks: list[BlockVerdict]
    fields: dict[str, str | list[str]]
    unmatched: list[str]  # the site rules that found nothing


def reading_settings(
    connection: Connection, document: Document, settings: Settings, flags: BatchSettings = NO_SETTINGS
) -> Settings:
    """Those by which the page would be read now."""
    page = document._stored.url_id
    return read_with(settings, readers_of(connection, [page]).get(page, NO_SETTINGS), flags)


def block_verdicts(document: Document, settings: Settings) -> list[BlockVerdict]:
    """By the settings and site rules in force, in the page's order. What a rule took out comes last."""
    return preview(document, settings).blocks


def can_explain(document: Document) -> bool:
    return document.media_type == "text/html" and not document._upset_parser


def preview(document: Document, settings: Settings, own: SiteRules | None = None) -> Preview:
    """`own` stands in for the rules that were set for the page's host. Nothing is stored."""
    if not can_explain(document):
        cause = "the fast parser failed on it" if document._upset_parser else f"it is {document.media_type}"
        raise LonglineError(f"the text of {document.url} cannot be explained, as {cause}")
    recipe = recipe_for(settings, document.host, own)
    page = select_blocks(tree_of(document.html, document.url), document.url, recipe.extractor, rules=recipe.rules)
    judged = list(zip(page.layout.blocks, page.verdicts, strict=True))
    judged += [(block, Verdict.OUTSIDE_RULE) for block in page.rules.outside]
    judged += [(block, Verdict.DROPPED_BY_RULE) for block in page.rules.dropped]
    blocks = [
        BlockVerdict(kept=verdict > 0, why=_REASONS[verdict], selector=_selector(block.box), text=block.text)
        for block, verdict in judged
    ]
    return Preview(blocks, page.rules.fields, page.rules.unmatched)


def as_html(document: Document, blocks: Sequence[BlockVerdict]) -> str:
    """All that comes from the page is escaped, and the policy lets nothing load or run."""
    templates = Environment(loader=PackageLoader("longline.query.report"), autoescape=True, finalize=_shown)
    return templates.get_template("blocks.html").render(document=document, blocks=blocks)


def _shown(value: object) -> object:
    return plain(value) if isinstance(value, str) else value


def _selector(box: Box) -> str:
    """The block's own element, and the nearest around it that have a name."""
    steps = (_step(outer) for outer in box.lineage() if outer.tag)
    own = next(steps, "body")
    named = (step for step in steps if step not in ("div", "body"))
    return " ".join(reversed([own, *islice(named, _LEVELS - 1)]))


def _step(box: Box) -> str:
    assert isinstance(box.node, Element)
    names, own_id = filter(_is_plain_name, (box.node.attr("class") or "").split()), box.node.attr("id") or ""
    return box.tag + (f"#{own_id}" if _is_plain_name(own_id) else "".join(f".{name}" for name in islice(names, 2)))
