"""Describes each block of a page in numbers: a row a feature, a column a block.

The shipped weights refer to rows by their position, so any change here needs benchmarks/train_extraction.py.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from longline.content.text import element_roles as roles
from longline.content.text.blocks import Block, Layout
from longline.content.text.box_tree import BoxTree, Numbers
from longline.content.text.element_names import NAMES, named, names_in
from longline.content.text.metadata import Metadata
from longline.content.text.words import Lexicon, split_words

LABEL = 30  # bytes; a block counts as prose by what it has beyond this

_OPENING = 100  # characters of a block whose letters are counted
_TAGS = {"p": 1, "pre": 2, "dd": 3, "dt": 4, "td": 5, "th": 6, "li": 7, "ul": 8, "summary": 9}
_TAGS |= {f"h{level}": 16 - level for level in range(1, 7)}
_FULL_STOP = 4
_ENDINGS = {
    **dict.fromkeys('.。।!！"”)', _FULL_STOP),
    **dict.fromkeys("?？؟", 3),
    ":": 2,
    "：": 2,
    **dict.fromkeys("…»›→>]", -1),
}
_LETTERS = np.array(
    [[chr(byte) in kind for byte in range(256)] for kind in ("0123456789", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", " ", ",.")],
    np.uint8,
)
_SIGN = "[$€£¥₹₽₩₺₫฿₴₪￥元円원]"
_CODES = ("USD", "EUR", "GBP", "CHF", "Rs", "kr", "zł", "Kč", "Ft", "lei", "руб", "грн", "บาท")
# A number and its currency. It starts with a digit and looks behind, which makes the search several times faster.
_BEFORE = "|".join(rf"(?<={name}\d)|(?<={name}\s\d)" for name in (_SIGN, *_CODES[:4], r"Rs\."))
_PRICE = re.compile(rf"[0-9](?:{_BEFORE}|(?:[,.]-)?\s?(?:{_SIGN}|(?:{'|'.join(_CODES)})\b))")
_BESIDE = roles.NAVIGATION | roles.FOOTER | roles.ASIDE | roles.DIALOG | roles.HIDDEN
_NOISE = named("menu", "footer", "sidebar", "comments", "advert", "notice", "appeal", "related")
_TYPES = (
    {"Article", "BlogPosting", "NewsArticle", "TechArticle"}, {"NewsArticle"}, {"article"}, {"Product", "product"},
    {"ItemList", "CollectionPage"}, {"DiscussionForumPosting", "QAPage"},
)  # fmt: skip
_FIRST_WORDS = 50  # characters of a block whose words are looked up
_LEVELS = 4  # of ancestors that are described
_SERIES = 3  # alike siblings


class Features:
    """`shape` says nothing of what classes and ids mean. `in_context` adds that, and a first score's pattern."""

    def __init__(self, layout: Layout, headline: int | None, metadata: Metadata) -> None:
        blocks = layout.blocks
        self.tree = tree = BoxTree(layout)
        count = len(blocks)
        own = _own_features(blocks)
        self.words = split_words([block.text[:_FIRST_WORDS] for block in blocks])
        self.name_words = split_words([f"{box.classes} {box.id}" for box in layout.boxes])
        self.box_names = names_in(self.name_words, len(layout.boxes))
        size, linked, links, controls, tag, ending = own[:6]
        self.size, self.linked, self.links, self.controls, self.priced = size, linked, links, controls, own[-1]
        self.is_heading = tag >= _TAGS["h6"]
        self.is_code = is_code = tag == _TAGS["pre"]
        plain = size * (1 - np.maximum(linked, controls))
        self.prose = np.where(is_code, size, np.maximum(plain - LABEL, 0))
        self.all_roles = marks = np.array([block.box.roles for block in blocks])
        central = self.prose * np.where(marks & _BESIDE, 0.2, 1)
        pictures = np.bincount([picture.position for picture in layout.pictures], minlength=count + 1)[:count]
        self.inputs = inputs = np.bincount(layout.inputs, minlength=count + 1)[:count]
        amounts = np.array(
            [
                central,
                size,
                size * linked,
                links,
                pictures,
                inputs,
                self.is_heading,
                ending == _FULL_STOP,
                self.priced,
                is_code,
            ]
        )
        sums = tree.sums(amounts)
        self.whole = whole = sums[:, -1] + 1
        holds_headline = tree.holding(headline)
        # A wrapper's name or role describes the page, and not what is in it.
        self.wraps = holds_headline | (tree.length > max(0.9 * count, 10))
        both = tree.inherit(np.where(self.wraps, 0, self.box_names << 32 | tree.roles), np.bitwise_or)[tree.box]
        self.names, self.roles = both >> 32, both & 0xFFFFFFFF
        self.series = tree.inherit(np.where(tree.alike >= _SERIES, -tree.numbers, -tree.root), np.maximum)
        self.series = -self.series[np.where(tag == _TAGS["p"], tree.parent[tree.box], tree.box)]
        self.around = tree.ancestors(_LEVELS)
        self.prose_share = sums[0] / whole[0]
        boxes = np.vstack(
            [
                self.prose_share,
                tree.length,
                sums[2] / sums[1],
                sums[[1, 4, 5, 6, 7, 8, 9]] / tree.length,
                tree.alike,
                holds_headline,
            ]
        ).astype(np.float32)
        position = np.arange(count)
        before = amounts[:2].cumsum(axis=1)
        anchor = headline or 0
        core = self._core(central)
        neighbours = np.array([size, linked, tag, ending, controls])
        page_roles = np.bitwise_or.reduce(tree.roles)
        page = [*whole[[0, 8, 9]], whole[2] / whole[1], count, self.prose_share[core], headline is None]
        page += [page_roles & role > 0 for role in (roles.MAIN, roles.ARTICLE, roles.TARGET)]
        page += [metadata.published_at is None, *(metadata.types.isdisjoint(types) for types in _TYPES)]
        summary = (metadata.description or "\0")[:_FIRST_WORDS]
        summed_up = next((at for at, block in enumerate(blocks) if summary in block.text), None)
        self.is_question = ending == _ENDINGS["?"]
        self.is_label = self.is_heading | (tag == _TAGS["dt"]) | (tag == _TAGS["summary"])
        self.heading = np.maximum.accumulate(np.where(self.is_heading, position, 0))  # the last one so far
        self.shape = _rows(
            own,
            position - (-10_000 if summed_up is None else summed_up),
            position - self.heading,
            neighbours[1:3, self.heading],
            amounts[[0, 4, 5]],
            _bits(self.roles, len(roles.ROLES)),
            _bits(marks, 9)[[0, 1, 2, 4, 5, 8]],
            *(boxes.take(around, axis=1) for around in (*self.around, self.series)),
            _shifted(neighbours, -1),
            _shifted(neighbours, 1),
            _shifted(neighbours[:3], 2),
            _window(amounts[[0, 2, 5]], -5, 0),
            _window(amounts[[0, 2, 5]], 1, 6),
            before / whole[:2, None],
            before[0] - before[0, anchor],
            position - anchor,
            count - position,
            position - tree.start[self.around[0]],
            tree.depth[tree.box] - tree.depth[core],
            *self._meeting(tree.holding(tree.start[core]) & (tree.length >= tree.length[core])),
            *self._meeting(holds_headline),
            np.broadcast_to(np.array(page, np.float32)[:, None], (len(page), count)),
        )

    def in_context(self, chances: Numbers, lexicons: Sequence[Lexicon]) -> NDArray[np.float32]:
        """The lexicons are of a block's own words, of those of the heading over it, and of classes and ids."""
        tree, size = self.tree, self.size
        own, heading = (lexicon.evidence(self.words, len(size)) for lexicon in lexicons[:2])
        of_box = lexicons[2].evidence(self.name_words, tree.root + 1)
        inner = np.where(self.wraps, 0, of_box)
        of_names = tree.inherit(inner, np.add)[tree.box]
        noisy = (self.names & _NOISE) > 0
        kept = chances * size
        amounts = np.array([kept, size, kept * noisy, chances, own, of_names * size])
        sums = tree.sums(amounts)
        total = sums[0, -1] + 1
        boxes = np.array(
            [sums[0] / sums[1], sums[0] / total, sums[2] / (sums[0] + 1), *sums[3:5] / tree.length, sums[5] / sums[1]]
        )
        clean = np.where(noisy, 0, kept).cumsum()
        _, kinds = np.unique(tree.kind[tree.box] << 32 | tree.kind[self.around[0]], return_inverse=True)
        of_kind = np.bincount(kinds, kept)
        heart = int(np.argmax(boxes[1] > 0.7)) if total > 4 else tree.root
        windows = [_window(amounts[:2], *span) for span in ((-4, 0), (1, 5), (-12, 13))]
        names = _bits(self.names, len(NAMES))
        page_names = (names * kept).sum(axis=1) / total
        return _rows(
            self.shape,
            chances,
            names,
            own,
            heading[self.heading],
            of_names,
            of_box[tree.box] + of_box[tree.parent[tree.box]],
            tree.inherit(inner, np.minimum)[tree.box],
            tree.inherit(of_box, np.maximum)[tree.box],
            own + heading[self.heading] + of_names + chances,
            noisy,
            tree.inherit(np.where(self.box_names & _NOISE, -boxes[1], -2), np.maximum)[tree.box],
            *(boxes.take(around, axis=1) for around in (*self.around, self.series)),
            *(_shifted(chances[None], step) for step in (-2, -1, 1, 2)),
            *(window[0] / (window[1] + 1) for window in windows),
            kept.cumsum() / total,
            clean,
            clean[-1] - clean,
            (of_kind / np.bincount(kinds, size))[kinds],
            of_kind[kinds] / total,
            np.bincount(kinds)[kinds],
            *self._meeting(tree.holding(tree.start[heart]) & (tree.length >= tree.length[heart])),
            np.broadcast_to(np.append(page_names, total)[:, None], (len(page_names) + 1, len(size))),
        )

    def _core(self, prose: Numbers) -> int:
        """The box with the most prose among its children and grandchildren."""
        boxes = self.tree.root + 1
        return int(np.argmax(np.bincount(self.around[0], prose, boxes) + np.bincount(self.around[1], prose, boxes) / 2))

    def _meeting(self, lineage: NDArray[np.bool_]) -> tuple[Numbers, ...]:
        """Where each block's ancestors join a line of boxes: how far up that line, and in how large a box."""
        tree = self.tree
        meeting = tree.inherit(np.where(lineage, tree.numbers, tree.root), np.minimum)[tree.box]
        lowest = meeting.min()
        return tree.depth[lowest] - tree.depth[meeting], self.prose_share[meeting], tree.length[meeting] / len(meeting)


def _own_features(blocks: list[Block]) -> Numbers:
    texts = [block.text for block in blocks]
    copies = Counter(texts)
    firsts = dict(zip(reversed(texts), range(len(texts) - 1, -1, -1), strict=True))
    openings = [text[:_OPENING].encode(errors="replace") for text in texts]
    lengths = np.array(list(map(len, openings)))
    letters = _LETTERS.take(np.frombuffer(b"".join(openings), np.uint8), axis=1)
    shares = np.add.reduceat(letters, lengths.cumsum() - lengths, axis=1, dtype=np.uint8) / lengths
    return np.array(
        [
            [block.size for block in blocks],
            [block.linked for block in blocks],
            [len(block.links) for block in blocks],
            [block.controls for block in blocks],
            [_TAGS.get(block.box.tag, 0) for block in blocks],
            [-1 if text.endswith("...") else _ENDINGS.get(text[-1], 0) for text in texts],
            [block.size / (len(block.links) or 1) for block in blocks],
            [_reach(block.links[-1]) if block.links else 0 for block in blocks],
            [copies[text] for text in texts],
            np.arange(len(texts)) - [firsts[text] for text in texts],
            *shares,
            [
                digits > 0 and _PRICE.search(text, 0, _OPENING) is not None
                for text, digits in zip(texts, shares[0].tolist(), strict=True)
            ],
        ],
        float,
    )


def _reach(href: str) -> int:
    return 3 if href[:1] == "#" else 2 if "#" in href else -1 if ":" in href else 1


def _rows(*parts: Numbers) -> NDArray[np.float32]:
    return np.concatenate([part if part.ndim == 2 else part[None] for part in parts], dtype=np.float32)


def _bits(values: Numbers, count: int) -> Numbers:
    return (values >> np.arange(count)[:, None] & 1).astype(np.float32)


def _shifted(rows: Numbers, step: int) -> Numbers:
    """The values of the block `step` further on; -1 beyond the page's edge."""
    moved = np.full(rows.shape, -1, np.float32)
    if step > 0:
        moved[:, :-step] = rows[:, step:]
    else:
        moved[:, -step:] = rows[:, :step]
    return moved


def _window(rows: Numbers, start: int, stop: int) -> Numbers:
    """Sums over the blocks from `start` up to `stop`, counted from each."""
    totals = np.zeros((len(rows), rows.shape[1] + 1))
    rows.cumsum(axis=1, out=totals[:, 1:])
    position = np.arange(rows.shape[1])
    return totals.take(position + stop, axis=1, mode="clip") - totals.take(position + start, axis=1, mode="clip")
