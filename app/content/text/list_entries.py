"""Finds what a page has to say apart from prose: a listing's entries, a product's price, a recipe's ingredients."""

from collections import defaultdict

from longline.content.text.blocks import HEADINGS, Block, Box
from longline.content.text.element_roles import CONTENT
from longline.content.text.misnamed import has_price
from longline.content.text.survey import SENTENCE, Survey, attribute

_PRICED_SERIES = 3
_SERIES = 8  # without prices, fewer entries are recommendations
_SERIES_SHARE = 0.3  # of the prose's size, for entries without prices
_LONGEST_INTRODUCTION = 5000
_LONGEST_ENTRY = 30  # blocks
_LINK_TITLE = 20
_NEAR = 12  # blocks from the headline to a product's price
_LONGEST_PRICE = 40
_LISTS = ("ul", "ol", "dl", "table")


class Entries(Survey):
    def own_region(self, body: Box) -> range:
        """The blocks around the body that are likely this page's and not its site's."""
        around = self.lineage[self.lineage.index(body) :]
        if self.main in around:
            return range(self.main.start, self.main.end)
        box = next((box for box in around if box.holds(self.headline)), None)
        if box is None or self.headline is None:
            box = body if body.role is CONTENT else body.parent or body
            headings = (at for at in range(box.start, body.start) if self.is_heading(at))
            return range(next(headings, body.start), box.end)
        start = min(self.headline, body.start)
        # Entries often follow the box that holds a listing's heading and introduction.
        if box.role is not CONTENT:
            box = next((outer for outer in around[around.index(box) :] if outer.end > box.end), box)
        return range(start, box.end)

    def prices(self, region: range) -> set[int]:
        blocks, noise = self.blocks, self.noise
        return {at for at in region if not noise[at] and blocks[at].size < 2 * SENTENCE and has_price(blocks[at].text)}

    def records(self, region: range, prose_size: int) -> set[int]:
        """The blocks of the region's lists of facts and series of entries."""
        found: set[int] = set()
        siblings: defaultdict[tuple[Box | None, str], list[Box]] = defaultdict(list)
        article = next((box for box in self.lineage if box.role is CONTENT and box.holds(self.headline)), None)
        first, last = region.start, region.stop
        for box in self.boxes:
            if box.start >= first and box.end <= last:
                if box.tag != "p":
                    siblings[box.parent, box.tag].append(box)
                if box.rescued or (box.tag in _LISTS and article and article.holds(box.start)):
                    found.update(self.facts(box))
        in_article = any(box.role is CONTENT and box is not self.main for box in self.lineage[:3])
        introduction = None if in_article or prose_size > _LONGEST_INTRODUCTION else prose_size
        prices = self.prices(region)
        if len(prices) < 2 and introduction is None:
            return found
        for series in siblings.values():
            if len(series) >= (_SERIES if len(prices) < 2 else _PRICED_SERIES):
                found.update(self.entries(series, prices, introduction))
        return found

    def facts(self, box: Box) -> list[int]:
        if self.noise[box.start] and not box.rescued:
            return []
        inside = self.clean(box)
        if not box.rescued and (len(inside) < 2 or any(self.blocks[at].linked > 0.5 for at in inside)):
            return []
        before = box.start - 1
        titled = inside and before >= 0 and before != self.headline and not self.noise[before]
        return [before, *inside] if titled and self.blocks[before].box.tag in HEADINGS else inside

    def entries(self, series: list[Box], prices: set[int], introduction: int | None) -> list[int]:
        """Boxes that look alike are entries if they have prices, or if they are many beside a mere introduction."""
        kinds: defaultdict[str, list[list[int]]] = defaultdict(list)
        for box in series:
            if box.end - box.start <= _LONGEST_ENTRY and (inside := self.clean(box)):
                kinds[attribute(box, "class").partition(" ")[0]].append(inside)
        found: list[int] = []
        for alike in kinds.values():
            if len(alike) < _PRICED_SERIES:
                continue
            positions = [at for entry in alike for at in entry]
            priced = sum(not prices.isdisjoint(entry) for entry in alike)
            size = sum(self.blocks[at].size for at in positions)
            many = len(alike) >= _SERIES and size > _LINK_TITLE * len(alike)
            if 2 * priced > len(alike) or (many and introduction is not None and size > _SERIES_SHARE * introduction):
                found += positions
        return found

    def offer(self, body: Box, region: range) -> list[int]:
        """If a price stands near the headline, the page is a product's, and the lines around the two describe it."""
        name = self.headline if self.headline is not None else next(filter(self.is_heading, region), None)
        if name is None:
            return []
        near = [*range(name - 2, name + _NEAR), *range(body.end, body.end + 3)]
        prices = [at for at in near if at in region and not self.noise[at] and _is_price(self.blocks[at])]
        if not prices:
            return []
        last = max(*prices, min(body.start, max(prices) + _NEAR))
        lines = range(min(*prices, name), last + 1)
        return [at for at in lines if at != self.headline and self.is_clean(at) and self.blocks[at].linked < 0.5]

    def is_heading(self, at: int) -> bool:
        return self.blocks[at].box.tag in HEADINGS and self.blocks[at].linked < 0.5 and self.is_clean(at)

    def is_clean(self, at: int) -> bool:
        return not self.noise[at] and not self.blocks[at].marked

    def clean(self, box: Box) -> list[int]:
        return [at for at in range(box.start, box.end) if not self.noise[at] and not self.blocks[at].marked]


def _is_price(block: Block) -> bool:
    if block.size >= _LONGEST_PRICE or block.linked > 0.5:
        return False
    return has_price(block.text) or "price" in attribute(block.box, "class").lower()
