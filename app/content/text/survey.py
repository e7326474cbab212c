"""Finds where a page's prose is, and which of its blocks are noise.

The box with the most prose is the core. It grows to the ancestors that add more prose than clutter.
Sizes are in bytes of UTF-8.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, pairwise

from turbohtml import Element

from longline.content.text.blocks import CELLS, HEADINGS, Block, Box, Layout
from longline.content.text.element_roles import CONTENT, PLAIN, Role

LABEL = 30  # a block counts as prose by what it has beyond this
SENTENCE = 100
ARTICLE = 1000

_GROWTH = 0.2  # the share of prose that an ancestor must add
# Names mislead, so prose in a doubtful box still counts for something.
_TRUST = {
    Role.ASIDE: 0.45, Role.SIDEBAR: 0.45, Role.HIDDEN: 0.2, Role.COMMENTS: 0.15, Role.CHROME: 0.1, Role.NOTICE: 0.0,
}  # fmt: skip
_PARTS = HEADINGS | CELLS | {"p", "pre", "li", "ul", "ol", "dl", "dt", "dd", "blockquote", "tr", "table"}
_DATA = CELLS | {"li"}
_POST = re.compile(r"(?:^|[-_])(?:post|message|comment|reply|answer)(?:$|[-_\d]|bit|container)", re.IGNORECASE)


def _prose_size(block: Block) -> float:
    if block.marked:
        return 0.0
    if block.linked:
        plain = block.size * (1 - block.linked)
        return 0.0 if block.linked > 0.5 and plain < SENTENCE else max(0.0, plain - LABEL)
    if block.box.tag == "pre":
        return block.size
    return max(block.size - LABEL, block.size / 2 if block.box.tag in _DATA else 0.0)


def _sums(values: Iterable[float]) -> list[float]:
    """Running totals, from which any box's total is one subtraction."""
    return list(accumulate(values, initial=0.0))


class Survey:
    def __init__(self, layout: Layout, headline: int | None) -> None:
        self.blocks, self.boxes, self.headline = layout.blocks, layout.boxes, headline
        self.prose = [_prose_size(block) for block in self.blocks]
        self.main = next((box for box in reversed(self.boxes) if box.role is CONTENT and _says_main(box)), None)
        self.lineage = [self.find_core()]
        while parent := self.lineage[-1].parent:
            self.lineage.append(parent)
        self.noise = self.find_noise()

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
        if (beside_main or self.is_in_chrome(core)) and sum(self.prose[core.start : core.end]) < ARTICLE / 2:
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
        excused.update(self.misnamed_paragraphs())
        worst: dict[Box | None, Role] = {None: PLAIN}
        for box in reversed(self.boxes):
            role = box.role
            if role <= CONTENT:
                if box.tag != "figure" or not _is_picture(box):
                    worst[box] = worst[box.parent]
                    continue
                role = Role.ASIDE
            if (
                box in excused
                or box.holds(self.headline)
                or (thread and role is Role.COMMENTS)
                or (role <= Role.SIDEBAR and box.tag in CELLS and box.end - box.start == 1)
            ):
                role = PLAIN
            worst[box] = role if role > worst[box.parent] else worst[box.parent]
        return [worst[block.box] for block in self.blocks]

    def misnamed_paragraphs(self) -> list[Box]:
        """A doubtful name means nothing if most of the core's prose bears it, as with a generated "tagStyle_x1"."""
        core = self.lineage[0]
        aside = Role.ASIDE
        named = [at for at in range(core.start, core.end) if self.blocks[at].box.role is aside]
        named = [at for at in named if self.blocks[at].box.tag == "p"]
        if 2 * sum(self.prose[at] for at in named) <= sum(self.prose[core.start : core.end]):
            return []
        return [self.blocks[at].box for at in named]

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
            needed = have * _GROWTH * (2 if best.role is CONTENT and have > ARTICLE / 2 else 1)
            if gain - cost >= needed or _is_one_of_a_series(child, children[box]):
                best = box
        return best


def _says_main(box: Box) -> bool:
    return box.tag == "main" or attribute(box, "role") == "main"


def _is_picture(figure: Box) -> bool:
    return figure.node.select_one("pre, table, blockquote") is None


def attribute(box: Box, name: str) -> str:
    return (box.node.attr(name) or "") if isinstance(box.node, Element) else ""


def is_section(box: Box) -> bool:
    """A part of a manual, which has an id so that it can be linked to."""
    return (box.tag == "section" or attribute(box, "class") == "section") and bool(attribute(box, "id"))


def _is_one_of_a_series(box: Box, siblings: list[Box]) -> bool:
    """Posts of a thread and sections of a manual look alike, and belong together however short the others are."""
    others = [sibling for sibling in siblings if sibling.tag == box.tag and sibling is not box]
    if not others:
        return False
    names = attribute(box, "class")
    first = names.partition(" ")[0]
    if first == "section" or _POST.search(first[:100]):  # the other names tell odd rows from even ones
        return any(attribute(other, "class").partition(" ")[0] == first for other in others)
    if not names and box.tag not in ("section", "article"):
        return False
    alike = sum(attribute(other, "class") == names for other in others)
    return alike >= (1 if is_section(box) or (box.tag == "table" and names) else 2)
