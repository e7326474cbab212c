"""A page's blocks with a verdict on each. Its text and its Markdown are both written from this."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

from turbohtml import Document

from longline.content.text import element_roles as roles
from longline.content.text.block_facts import FRAME, BlockFacts
from longline.content.text.block_model import BlockModel, shipped_model
from longline.content.text.blocks import Block, Layout, Picture, join_blocks
from longline.content.text.headline import Headline, find_headline
from longline.content.text.layout import in_detail, read_layout
from longline.content.text.main_text import Verdict, judge_blocks
from longline.content.text.meaning import spell_out
from longline.content.text.metadata import Metadata, read_metadata
from longline.content.text.site_selectors import RuleEffects, apply_site_rules
from longline.content.text.spare_text import add_spare_text
from longline.content.text.thorough import found_by_trafilatura
from longline.core.errors import UsageError
from longline.core.settings.site_rules import NO_SITE_RULES, SiteRules

EXTRACTORS = ("fast", "thorough", "all-text")

_NO_PICTURES_IN = FRAME | roles.HIDDEN


@dataclass(frozen=True)
class PageBlocks:
    metadata: Metadata
    layout: Layout
    headline: Headline
    shown: Layout  # the same, unless the text came from the page's JSON-LD
    rules: RuleEffects


@dataclass(frozen=True)
class Selection(PageBlocks):
    facts: BlockFacts | None  # None for a page without text
    fast_verdicts: list[Verdict]  # one for each block of the layout
    verdicts: list[Verdict]  # by the extractor that was asked for
    gap: str = "\n\n"  # between paragraphs

    @cached_property
    def detailed(self) -> list[Block]:
        return in_detail(self.kept(self.verdicts))

    @property
    def text(self) -> str:
        return join_blocks(self.detailed, self.gap)

    def kept(self, verdicts: list[Verdict]) -> list[Block]:
        return [block for block, verdict in zip(self.layout.blocks, verdicts, strict=True) if verdict > 0]

    def with_headline(self) -> list[Block]:
        pairs = zip(self.layout.blocks, self.verdicts, strict=True)
        return [block for block, verdict in pairs if verdict > 0 or verdict is Verdict.REPEATS_TITLE]

    def pictures(self) -> list[Picture]:
        """Those between the first and the last kept block, and beside them, unless their box is dropped whole."""
        kept = [at for at, verdict in enumerate(self.verdicts) if verdict > 0 or verdict is Verdict.REPEATS_TITLE]
        found = []
        for picture in self.layout.pictures if kept else ():
            # A figure's picture stays though its caption may go.
            around = (box for box in picture.box.lineage() if box.end > box.start and not box.roles & roles.FIGURE)
            box = next(around, picture.box)
            within = kept[0] < picture.position <= kept[-1]
            beside = kept[0] - 1 <= box.start and box.end <= kept[-1] + 2
            tracker = picture.element.attr("width") in ("0", "1")
            set_apart = picture.box.roles & ~box.roles & _NO_PICTURES_IN
            box_is_kept = bisect_left(kept, box.start) < bisect_left(kept, box.end)
            if box_is_kept and (within or beside) and not (set_apart or tracker):
                found.append(picture)
        return found


def read_blocks(document: Document, url: str, rules: SiteRules = NO_SITE_RULES) -> PageBlocks:
    """This changes the tree."""
    metadata = read_metadata(document, url)
    effects = apply_site_rules(document, rules)
    spell_out(document)
    layout = shown = read_layout(document)
    if not effects.chose_content and (source := add_spare_text(document, layout)):
        layout = read_layout(document)
        shown = layout if source == "noscript" else shown
    return PageBlocks(metadata, layout, find_headline(layout.blocks, metadata.title), shown, effects)


def select_blocks(
    document: Document,
    url: str,
    extractor: str = "fast",
    model: BlockModel | None = None,
    rules: SiteRules = NO_SITE_RULES,
) -> Selection:
    """This changes the tree, so take the page's links first."""
    if extractor not in EXTRACTORS:
        raise UsageError(f"unknown extractor {extractor!r}: choose {', '.join(EXTRACTORS)}")
    page = read_blocks(document, url, rules)
    blocks = page.layout.blocks
    facts = BlockFacts(page.layout, page.headline.position) if blocks else None
    verdicts = fast = judge_blocks(facts, page.headline, page.metadata, model or shipped_model()) if facts else []
    gap = "\n\n"
    if page.rules.chose_content:
        verdicts = fast = [Verdict.CHOSEN_BY_RULE] * len(blocks)
    elif extractor == "all-text":
        visible = (
            verdict > 0 or not block.box.roles & roles.HIDDEN for block, verdict in zip(blocks, fast, strict=True)
        )
        verdicts = [Verdict.CHOSEN_BY_EXTRACTOR if shown else Verdict.HIDDEN for shown in visible]
    elif extractor == "thorough" and any(found := found_by_trafilatura(document, blocks)):
        verdicts, gap = [Verdict.CHOSEN_BY_EXTRACTOR if kept else Verdict.LEFT_BY_EXTRACTOR for kept in found], "\n"
    return Selection(page.metadata, page.layout, page.headline, page.shown, page.rules, facts, fast, verdicts, gap)
