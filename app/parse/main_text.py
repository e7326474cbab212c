"""Chooses the blocks that are a page's main text.

The box with the most prose is the core. It grows to the ancestors that add more prose than clutter, and the menus,
adverts and link lists within are dropped. Short pages and listings keep more: where unsure, the text stays.
Sizes are in bytes of UTF-8.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise

from turbohtml import Element

from longline.parse.layout import CELLS, HEADINGS, Block, Box, Layout
from longline.parse.roles import CONTENT, HIDDEN, PLAIN, Role

_LABEL = 30  # a block counts as prose by what it has beyond this
_SENTENCE = 100
_SHORT_PAGE = 250
_ARTICLE = 1000
_LINK_TITLE = 20  # the links of a listing are longer than this on average, those of a menu shorter
_MOSTLY_LINKS = 0.7
_GROWTH = 0.2  # the share of prose that an ancestor must add
_LEAD_BLOCKS = 40  # how far before the body its headline and lead may stand
# Names mislead, so prose in a doubtful box still counts for something.
_TRUST = {Role.ASIDE: 0.45, Role.HIDDEN: 0.2, Role.COMMENTS: 0.15, Role.CHROME: 0.1, Role.NOTICE: 0.0}
_PARTS = HEADINGS | CELLS | {"p", "pre", "li", "ul", "ol", "dl", "dt", "dd", "blockquote", "tr", "table"}
_DATA = CELLS | {"li"}


@dataclass(frozen=True, slots=True)
class MainText:
    blocks: list[Block]
    aside: list[Block]  # the prose left out, less menus, adverts and notices
    doubtful: bool = False  # nothing stood out, so the blocks may be mostly the site's template


def choose_main_text(layout: Layout, headline: int | None, headline_in_title: bool) -> MainText:
    """`headline` is the position of the page's main heading among the blocks."""
    return _Choice(layout, headline).make(headline_in_title)


def _prose_size(block: Block) -> float:
    if block.marked:
        return 0.0
    if block.linked:
        plain = block.size * (1 - block.linked)
        return 0.0 if block.linked > 0.5 and plain < _SENTENCE else max(0.0, plain - _LABEL)
    if block.box.tag == "pre":
        return block.size
    return max(block.size - _LABEL, block.size / 2 if block.box.tag in _DATA else 0.0)


def _sums(values: Iterable[float]) -> list[float]:
    """Running totals, from which any box's total is one subtraction."""
    return list(accumulate(values, initial=0.0))


def _kind(box: Box) -> tuple[str, str | None]:
    return box.tag, box.node.attr("class") if isinstance(box.node, Element) else None


class _Choice:
    def __init__(self, layout: Layout, headline: int | None) -> None:
        self.blocks, self.boxes, self.headline = layout.blocks, layout.boxes, headline
        self.prose = [_prose_size(block) for block in self.blocks]
        self.main = next((box for box in reversed(self.boxes) if box.role is CONTENT and _says_main(box)), None)
        self.lineage = [self.find_core()]
        while parent := self.lineage[-1].parent:
            self.lineage.append(parent)
        self.noise = self.find_noise()

    def make(self, headline_in_title: bool) -> MainText:
        body = self.grow()
        chosen = self.with_lead(body, self.without_links(body))
        size = self.size(chosen)
        main = self.main if self.main in self.lineage else None
        doubtful = self.is_in_chrome(self.lineage[0])
        if size < _SHORT_PAGE or not any(self.prose[at] for at in chosen):
            region = main or self.boxes[-1]
            chosen = self.clean(region)
            if not main and self.is_listing(chosen):
                doubtful = True
            elif not main:
                chosen = [at for at in chosen if not self.is_link(at)]
            if all(self.blocks[at].box.tag in HEADINGS for at in chosen):
                shown = [at for at in range(region.start, region.end) if not self.blocks[at].box.hidden]
                chosen, doubtful = shown or list(range(region.start, region.end)), True
        elif self.is_listing(whole := self.clean(main if main and size < _ARTICLE else body)):
            chosen = whole
        elif headline_in_title:
            chosen = self.after_headline(chosen)
        taken = set(chosen)
        aside = [
            block
            for at, block in enumerate(self.blocks)
            if self.prose[at] > _LABEL and at not in taken and self.noise[at] < HIDDEN
        ]
        return MainText([self.blocks[at] for at in chosen], aside, doubtful)

    def find_core(self) -> Box:
        trust: dict[Box | None, float] = {None: 1.0}
        container: dict[Box, Box] = {}
        for box in reversed(self.boxes):
            parent = box.parent
            trust[box] = trust[parent]
            if box.role in _TRUST and not box.holds(self.headline):
                trust[box] = min(trust[box], _TRUST[box.role])
            is_part = box.tag in _PARTS and not (box.tag == "td" and box.end - box.start > 1)
            container[box] = container[parent] if is_part and parent else box
        scores: defaultdict[Box, float] = defaultdict(float)
        for block, size in zip(self.blocks, self.prose, strict=True):
            if size and (size := size * trust[block.box]):
                box = container[block.box]
                scores[box] += size
                if box.parent:
                    scores[box.parent] += size * 0.6
        whole = self.main or self.boxes[-1]
        core = max(scores, key=lambda box: scores[box] * (1.3 if box.role is CONTENT else 1), default=whole)
        # On a listing or a short page, the only prose may be in the footer or a sidebar.
        beside_main = whole.holds(self.headline) and not whole.holds(core.start)
        if (beside_main or self.is_in_chrome(core)) and sum(self.prose[core.start : core.end]) < _ARTICLE / 2:
            return whole
        return core

    def is_in_chrome(self, box: Box | None) -> bool:
        while box and not box.holds(self.headline):
            if box.role >= Role.CHROME:
                return True
            box = box.parent
        return False

    def find_noise(self) -> list[Role]:
        """For each block, the worst role around it. The boxes around the core or the headline are excused."""
        excused = set(self.lineage)
        # Where comments are what the page has to say, it is a forum, and all of them count.
        thread = any(box.role is Role.COMMENTS and not box.holds(self.headline) for box in self.lineage)
        worst: dict[Box | None, Role] = {None: PLAIN}
        for box in reversed(self.boxes):
            role = box.role
            if role <= CONTENT:
                role = Role.ASIDE if box.tag == "figure" and _is_picture(box) else PLAIN
            if role and (
                box in excused
                or box.holds(self.headline)
                or (thread and role is Role.COMMENTS)
                or (role is Role.ASIDE and box.tag in CELLS and box.end - box.start == 1)
            ):
                role = PLAIN
            worst[box] = role if role > worst[box.parent] else worst[box.parent]
        return [worst[block.box] for block in self.blocks]

    def grow(self) -> Box:
        rows = list(zip(self.blocks, self.prose, self.noise, strict=True))
        kept = _sums([0.0 if noise else prose for _, prose, noise in rows])
        clutter = _sums([block.size * (0.1 if noise else 0 if prose else block.linked) for block, prose, noise in rows])
        children: dict[Box | None, list[Box]] = {box: [] for box in self.lineage}
        for box in self.boxes:
            if box.parent in children:
                children[box.parent].append(box)
        best = self.lineage[0]
        for child, box in pairwise(self.lineage):
            have = kept[best.end] - kept[best.start]
            gain = kept[box.end] - kept[box.start] - have
            cost = clutter[box.end] - clutter[box.start] - (clutter[best.end] - clutter[best.start])
            needed = have * _GROWTH * (2 if best.role is CONTENT and have > _ARTICLE / 2 else 1)
            if gain - cost >= needed or _is_one_of_a_series(child, children[box]):
                best = box
        return best

    def clean(self, box: Box) -> list[int]:
        return [at for at in range(box.start, box.end) if not self.noise[at] and not self.blocks[at].marked]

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
                wanted = not self.is_link(at) or (tag in CELLS and self.blocks[at].size < _SENTENCE)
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
        return sorted(chosen + [at for at in near if not self.noise[at] and self.prose[at] > 2 * _LABEL])

    def after_headline(self, chosen: list[int]) -> list[int]:
        """The title holds the headline already, and what stands before it is a label, unless it is prose."""
        if self.headline not in chosen:
            return chosen
        cut = chosen.index(self.headline)
        return chosen if sum(self.prose[at] for at in chosen[:cut]) >= _SENTENCE else chosen[cut + 1 :]


def _says_main(box: Box) -> bool:
    return box.tag == "main" or (isinstance(box.node, Element) and box.node.attr("role") == "main")


def _is_picture(figure: Box) -> bool:
    return figure.node.select_one("pre, table, blockquote") is None


def _is_one_of_a_series(box: Box, siblings: list[Box]) -> bool:
    """Posts of a thread and sections of a manual look alike, and belong together however short the others are."""
    kind = _kind(box)
    if not kind[1] and box.tag not in ("section", "article"):
        return False
    return sum(sibling.tag == box.tag and _kind(sibling) == kind for sibling in siblings) > 2
