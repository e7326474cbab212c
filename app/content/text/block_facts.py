"""What is known of each block of a page, as arrays with a value a block."""

import re

import numpy as np

from longline.content.text import element_roles as roles
from longline.content.text.blocks import Layout
from longline.content.text.box_tree import BoxTree
from longline.content.text.element_names import names_in
from longline.content.text.words import split_words

LABEL = 30  # bytes; a block counts as prose by what it has beyond this
FRAME = roles.NAVIGATION | roles.FOOTER | roles.DIALOG

_TAGS = {"p": 1, "pre": 2, "dd": 3, "td": 4, "th": 5, "li": 6, "ul": 7, "dt": 8, "summary": 9}
_TAGS |= {f"h{level}": 16 - level for level in range(1, 7)}
_ENDINGS = {
    **dict.fromkeys("…»›→>]", -1), **dict.fromkeys(":：", 1), **dict.fromkeys("?？؟", 2),
    **dict.fromkeys('.。।!！"”)', 3),
}  # fmt: skip
_SIGN = "[$€£¥₹₽₩₺₫฿₴₪￥元円원]"
_CODES = ("USD", "EUR", "GBP", "CHF", "Rs", "kr", "zł", "Kč", "Ft", "lei", "руб", "грн", "บาท")
# A number and its currency. It starts with a digit and looks behind, which makes the search several times faster.
_BEFORE = "|".join(rf"(?<={name}\d)|(?<={name}\s\d)" for name in (_SIGN, *_CODES[:4], r"Rs\."))
_PRICE = re.compile(rf"[0-9](?:{_BEFORE}|(?:[,.]-)?\s?(?:{_SIGN}|(?:{'|'.join(_CODES)})\b))")
_PRICE_WITHIN = 100  # characters of a block's start
_SERIES = 3  # alike siblings


class BlockFacts:
    def __init__(self, layout: Layout, headline: int | None) -> None:
        self.layout, self.headline = layout, headline
        blocks, count = layout.blocks, len(layout.blocks)
        self.tree = tree = BoxTree(layout)
        self.texts = texts = [block.text for block in blocks]
        self.size, self.linked, self.links, self.controls, self.tag, self.ending = np.array(
            [
                [block.size for block in blocks],
                [block.linked for block in blocks],
                [len(block.links) for block in blocks],
                [block.controls for block in blocks],
                [_TAGS.get(block.box.tag, 0) for block in blocks],
                [-1 if text[-3:] == "..." else _ENDINGS.get(text[-1], 0) for text in texts],
            ],
            float,
        )
        self.priced = np.array([_PRICE.search(text, 0, _PRICE_WITHIN) is not None for text in texts])
        self.is_paragraph, self.is_code = self.tag == _TAGS["p"], self.tag == _TAGS["pre"]
        self.is_heading, self.is_label = self.tag >= _TAGS["h6"], self.tag >= _TAGS["dt"]
        self.is_question, self.is_sentence = self.ending == _ENDINGS["?"], self.ending == _ENDINGS["."]
        plain = self.size * (1 - np.maximum(self.linked, self.controls))
        self.prose = np.where(self.is_code, self.size, np.maximum(plain - LABEL, 0))
        self.name_words = split_words([f"{box.classes} {box.id}" for box in layout.boxes])
        self.box_names = names_in(self.name_words, len(layout.boxes))
        self.holds_headline = tree.holding(headline)
        # A wrapper's name or role describes the page, and not what is in it. Only `all_roles` has those.
        self.wraps = self.holds_headline | (tree.length > max(0.9 * count, 10))
        both = tree.inherit(np.where(self.wraps, 0, self.box_names << 32 | tree.roles), np.bitwise_or)[tree.box]
        self.names, self.roles = both >> 32, both & 0xFFFFFFFF
        self.all_roles = np.array([block.box.roles for block in blocks])
        # The nearest box that is one of a series, such as a post or a card, or else the root.
        series = tree.inherit(np.where(tree.alike >= _SERIES, tree.numbers, tree.root), np.minimum)
        self.series = series[np.where(self.is_paragraph, tree.parent[tree.box], tree.box)]
