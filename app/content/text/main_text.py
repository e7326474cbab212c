"""Chooses the blocks that are a page's main text.

An article is the body that a survey finds, less the menus, adverts and link lists within. Manuals, listings and short
pages keep more: where unsure, the text stays. Sizes are in bytes of UTF-8.
"""

from collections.abc import Iterable

from msgspec import Struct

from longline.content.text.blocks import CELLS, HEADINGS, Block, Box, Layout
from longline.content.text.element_roles import CONTENT, HIDDEN, Role
from longline.content.text.list_entries import Entries
from longline.content.text.survey import ARTICLE, LABEL, SENTENCE, is_section

_SHORT_PAGE = 250
_LINK_TITLE = 20  # the links of a listing are longer than this on average, those of a menu shorter
_MOSTLY_LINKS = 0.7
_MANY_LINKS = 8
_SUBHEADINGS = 3
_LEAD_BLOCKS = 40  # how far before the body its headline and lead may stand
_THE_SITES = {Role.SIDEBAR, Role.CHROME, Role.NOTICE}
_DATA = CELLS | {"li", "dt", "dd"}


class MainText(Struct, frozen=True):
    blocks: list[Block]
    aside: list[Block]  # the prose left out, less menus, adverts and notices
    dropped: list[Block]  # all that is left out around the body, less those and sidebars; or all beside the sidebar
    entries: list[Block]  # lists, tables and series in the main text, and long lists of links dropped from it
    subheadings: list[Block]  # the first under the headline
    priced: bool  # a price stands by the heading
    doubtful: bool = False  # nothing stood out, so the blocks may be mostly the site's template
    in_sidebar: bool = False  # the prose is beside the main heading, not under it


def choose_main_text(layout: Layout, headline: int | None, headline_in_title: bool) -> MainText:
    """`headline` is the position of the page's main heading among the blocks."""
    return _Choice(layout, headline).make(headline_in_title)


class _Choice(Entries):
    def make(self, headline_in_title: bool) -> MainText:
        body = self.grow()
        chosen = self.with_lead(body, self.manual(body) or self.without_links(body))
        size = self.size(chosen)
        main = self.main if self.main in self.lineage else None
        plainly_an_article = main is not None and main.holds(self.headline) and size >= ARTICLE
        doubtful = self.is_in_chrome(self.lineage[0]) and not plainly_an_article
        if size < _SHORT_PAGE or not any(self.prose[at] for at in chosen):
            chosen, guessed = self.short_page(main)
            doubtful = doubtful or guessed
        elif entries := self.listing(body, main or self.with_headline(body), size):
            chosen = entries
        elif headline_in_title:
            chosen = self.after_headline(chosen)
        if self.headline is None and not main:
            chosen = self.with_lone_sidebar(chosen)
        region = self.own_region(body)
        records = self.records(region, size)
        offer = self.offer(body, region)
        taken = records.union(chosen, offer)
        chosen = sorted(taken)
        blocks = [self.blocks[at] for at in chosen]
        data = [self.blocks[at] for at in chosen if at in records or self.blocks[at].box.tag in _DATA]
        dropped = [at for at in region if at not in taken and self.noise[at] not in _THE_SITES and at != self.headline]
        links = [at for at in dropped if self.blocks[at].box.in_content and self.is_clean(at) and self.is_link(at)]
        if len(links) >= _MANY_LINKS:  # taken for recommendations, but they may be what the page lists
            data += [self.blocks[at] for at in links]
        subheadings = self.subheadings(sorted(chosen + dropped))
        sidebars = [box for box in self.lineage if box.role is Role.SIDEBAR and not box.holds(self.headline)]
        in_sidebar = self.headline is not None and bool(sidebars)
        if in_sidebar:
            dropped = sorted(at for at in taken.union(dropped) if not sidebars[-1].holds(at))
        taken.update(dropped)
        aside = [
            block
            for at, block in enumerate(self.blocks)
            if self.prose[at] > LABEL and at not in taken and self.noise[at] < HIDDEN
        ]
        return MainText(
            blocks, aside, [self.blocks[at] for at in dropped], data, subheadings, bool(offer), doubtful, in_sidebar
        )

    def subheadings(self, positions: list[int]) -> list[Block]:
        """The headings from the headline to the first prose under one of them."""
        found: list[Block] = []
        for at in positions:
            block = self.blocks[at]
            if (self.headline is not None and at <= self.headline) or self.noise[at]:
                continue
            if block.box.tag in HEADINGS and block.linked < 0.5:
                found.append(block)
            if len(found) == _SUBHEADINGS or (found and self.prose[at] > LABEL):
                break
        return found

    def short_page(self, main: Box | None) -> tuple[list[int], bool]:
        """All that may be the page's own, and whether much of it may be the site's template instead."""
        blocks, region = self.blocks, main or self.boxes[-1]
        sure = self.clean(region)
        start = self.headline if self.headline is not None else self.first_heading(sure, region.end)
        under = range(max(start, region.start), region.end)
        chosen = set(sure)
        if not main:
            listing = self.is_listing(sure)
            sure = [at for at in sure if not self.is_link(at)]
            if not listing:
                chosen = {*sure, *(at for at in chosen if at in under)}
        chosen.update(at for at in under if self.noise[at] is Role.ASIDE)
        if any(blocks[at].box.tag not in HEADINGS for at in chosen):
            return sorted(chosen), 4 * self.size(sure) < 3 * self.size(chosen)
        # What is under the heading then counts whatever its name, up to the page's footer.
        everything = range(region.start, region.end)
        footer = max((box.start for box in self.boxes if box.tag == "footer" and box.start > start), default=region.end)
        shown = [at for at in under or everything if at < footer and not blocks[at].box.hidden]
        return shown or list(everything), True

    def with_lone_sidebar(self, chosen: list[int]) -> list[int]:
        """With no headline or name to say which is the page, prose in a sidebar may be it, and the body a notice."""
        if any(box.role is CONTENT for box in self.lineage):
            return chosen
        side = [at for at, noise in enumerate(self.noise) if noise is Role.SIDEBAR and self.prose[at] > SENTENCE]
        return sorted({*chosen, *side}) if 5 * self.size(side) > self.size(chosen) else chosen

    def first_heading(self, positions: list[int], default: int) -> int:
        return next((at for at in positions if self.blocks[at].box.tag in HEADINGS), default)

    def with_headline(self, body: Box) -> Box:
        """The smallest box that holds the body and the headline, unless that is the whole page."""
        around = (box for box in self.lineage[self.lineage.index(body) :] if box.holds(self.headline))
        box = next(around, body)
        return body if box.tag in ("body", "") else box

    def manual(self, body: Box) -> list[int]:
        """If the body is technical writing, all of it: its links are references, and its sidebars hold examples."""
        in_section = any(map(self.is_headed_section, self.lineage))
        inside = [at for at in range(body.start, body.end) if self.noise[at] <= Role.SIDEBAR]
        code = {at for at in inside if self.blocks[at].box.tag == "pre"}
        if in_section and (code or body.role is not CONTENT):
            return [at for at in inside if not self.blocks[at].marked]
        return sorted(code.union(self.clean(body))) if code else []

    def is_headed_section(self, box: Box) -> bool:
        return is_section(box) and (first := self.blocks[box.start].box).parent is box and first.tag in HEADINGS

    def listing(self, body: Box, wider: Box, size: int) -> list[int]:
        """The entries, if the page is mostly links. Next to a whole article they are only recommendations."""
        if size < ARTICLE:
            return whole if self.is_listing(whole := self.clean(wider)) else []
        return self.clean(wider) if self.is_listing(self.clean(body)) else []

    def size(self, positions: Iterable[int]) -> int:
        return sum(self.blocks[at].size for at in positions)

    def is_link(self, at: int) -> bool:
        block = self.blocks[at]
        return block.linked >= _MOSTLY_LINKS and not self.prose[at] and not block.text.startswith("http")

    def is_listing(self, positions: list[int]) -> bool:
        links = [at for at in positions if self.is_link(at)]
        size = self.size(links)
        if links and self.main and self.main.holds(positions[0]) and self.main.holds(positions[-1]):
            return size > 0.35 * self.size(positions)
        return size > 0.6 * self.size(positions) and size > _LINK_TITLE * len(links)

    def without_links(self, body: Box) -> list[int]:
        """The body less its bare links, and less the headings that then stand over nothing."""
        kept: list[int] = []
        for at in reversed(self.clean(body)):
            tag = self.blocks[at].box.tag
            gap = kept[-1] - at if kept else len(self.blocks)
            if tag in HEADINGS or tag == "dt":
                wanted = gap == 1 if self.is_link(at) else gap <= 2 or at == self.headline or tag == "dt"
            else:
                wanted = not self.is_link(at) or (tag in CELLS and self.blocks[at].size < SENTENCE)
            if wanted:
                kept.append(at)
        return kept[::-1]

    def with_lead(self, body: Box, chosen: list[int]) -> list[int]:
        """Add the prose that stands with the headline, when that is outside the body."""
        if self.headline is None or body.holds(self.headline):
            return chosen
        if self.headline >= body.end:
            section = self.blocks[self.headline].box.parent or body
            near = range(self.headline + 1, min(section.end, self.headline + _LEAD_BLOCKS))
        else:
            near = range(self.headline + 1, body.start if body.start - self.headline < _LEAD_BLOCKS else 0)
        return sorted(chosen + [at for at in near if not self.noise[at] and self.prose[at] > 2 * LABEL])

    def after_headline(self, chosen: list[int]) -> list[int]:
        """The title holds the headline already, and what stands before it is a label, unless it is prose."""
        if self.headline not in chosen:
            return chosen
        cut = chosen.index(self.headline)
        return chosen if sum(self.prose[at] for at in chosen[:cut]) >= SENTENCE else chosen[cut + 1 :]
