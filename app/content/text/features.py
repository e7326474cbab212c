"""Describes each block of a page to the model: a row a feature, a column a block.

The shipped weights refer to rows by their position, so any change here needs benchmarks/train_extraction.py.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from longline.content.text import element_roles as roles
from longline.content.text.block_facts import FRAME, BlockFacts
from longline.content.text.box_tree import Numbers
from longline.content.text.element_names import NAMES, named
from longline.content.text.metadata import ARTICLE_TYPES, Metadata
from longline.content.text.words import Lexicon, split_words

_OPENING = 50  # characters of a block whose letters are counted, and whose words are looked up
_LETTERS = np.array(
    [[chr(byte) in kind for byte in range(256)] for kind in ("0123456789", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", " ", ",.")],
    np.uint8,
)
_BESIDE = FRAME | roles.ASIDE | roles.HIDDEN
_LANDMARKS = np.array([roles.HIDDEN, roles.MAIN, roles.ARTICLE, roles.ASIDE, roles.HEADER, roles.FORM])
_NOISE = named("menu", "footer", "sidebar", "comments", "advert", "notice", "appeal", "related")
_TYPES = (
    ARTICLE_TYPES, {"NewsArticle"}, {"article"}, {"Product", "product"}, {"ItemList", "CollectionPage"},
    {"DiscussionForumPosting", "QAPage"},
)  # fmt: skip
_LEVELS = 4  # of ancestors that are described


class Features:
    """`shape` says nothing of what classes and ids mean. `in_context` adds that, and the pattern of a first score."""

    def __init__(self, facts: BlockFacts, metadata: Metadata) -> None:
        self.facts, self.tree = facts, facts.tree
        self.openings = [text[:_OPENING] for text in facts.texts]
        self.words = split_words(self.openings)
        self.position = np.arange(len(facts.texts))
        self.heading = np.maximum.accumulate(np.where(facts.is_heading, self.position, 0))  # the last one so far
        self.around = [*self.tree.ancestors(_LEVELS), facts.series]
        layout, count = facts.layout, len(facts.texts)
        central = facts.prose * np.where(facts.all_roles & _BESIDE, 0.2, 1)
        pictures = np.bincount([picture.position for picture in layout.pictures], minlength=count + 1)[:count]
        inputs = np.bincount(layout.inputs, minlength=count + 1)[:count]
        counted = (facts.priced, facts.is_code, facts.is_heading, facts.is_sentence)
        amounts = np.array([central, facts.size * facts.linked, inputs, pictures, facts.size, *counted])
        sums = self.tree.sums(amounts)
        self.prose_share = sums[0] / (sums[0, -1] + 1)
        core = self._core(central)
        self.shape = _rows(
            amounts,
            *self._of_itself(),
            *self._of_neighbours(amounts[:3]),
            *self._of_ancestors(sums),
            *self._of_place(central, core, metadata.description),
            self._of_page(sums[:, -1], core, metadata),
        )

    def _of_itself(self) -> list[Numbers]:
        facts, texts = self.facts, self.facts.texts
        copies = Counter(texts)
        firsts = dict(zip(reversed(texts), range(len(texts) - 1, -1, -1), strict=True))
        openings = [text.encode(errors="replace") for text in self.openings]
        lengths = np.array(list(map(len, openings)))
        letters = _LETTERS.take(np.frombuffer(b"".join(openings), np.uint8), axis=1)
        return [
            np.array([facts.linked, facts.links, facts.controls, facts.tag, facts.ending]),
            facts.size / np.maximum(facts.links, 1),
            np.array([_reach(block.links[-1]) if block.links else 0 for block in facts.layout.blocks]),
            np.array([copies[text] for text in texts]),
            self.position - [firsts[text] for text in texts],
            np.add.reduceat(letters, lengths.cumsum() - lengths, axis=1, dtype=np.uint8) / lengths,
            _bits(facts.roles, len(roles.ROLES)),
            facts.all_roles & _LANDMARKS[:, None] > 0,
        ]

    def _of_neighbours(self, amounts: Numbers) -> list[Numbers]:
        facts = self.facts
        rows = np.array([facts.size, facts.linked, facts.tag, facts.ending, facts.controls], np.float32)
        near = [_shifted(rows, -1), _shifted(rows, 1), _shifted(rows[:3], 2), rows[1:3, self.heading]]
        return [*near, *_windows(amounts, (-5, 0), (1, 6))]

    def _of_ancestors(self, sums: Numbers) -> list[Numbers]:
        tree = self.tree
        averages = sums[2:] / tree.length
        boxes = _rows(self.prose_share, sums[1] / sums[4], averages, tree.length, tree.alike, self.facts.holds_headline)
        return [boxes.take(around, axis=1) for around in self.around]

    def _of_place(self, prose: Numbers, core: int, description: str | None) -> list[Numbers]:
        facts, tree, position = self.facts, self.tree, self.position
        summary = (description or "\0")[:_OPENING]
        summed_up = next((at for at, text in enumerate(facts.texts) if summary in text), -10_000)
        prose_before, size_before, headline = prose.cumsum(), facts.size.cumsum(), facts.headline or 0
        return [
            position - np.array([summed_up, headline, len(position)])[:, None],
            position - self.heading,
            position - tree.start[self.around[0]],
            prose_before / (prose_before[-1] + 1),
            size_before / size_before[-1],
            prose_before - prose_before[headline],
            tree.depth[tree.box] - tree.depth[core],
            *self._meeting(tree.lineage(core)),
            *self._meeting(facts.holds_headline),
        ]

    def _of_page(self, totals: Numbers, core: int, metadata: Metadata) -> Numbers:
        present = np.bitwise_or.reduce(self.tree.roles)
        values = [*totals[[0, 5, 6]], totals[1] / totals[4], len(self.position), self.prose_share[core]]
        values += [present & role > 0 for role in (roles.MAIN, roles.ARTICLE, roles.TARGET)]
        values += [self.facts.headline is None, metadata.published_at is None, not metadata.types]
        values += [metadata.types.isdisjoint(types) for types in _TYPES]
        return np.array(values, np.float32)[:, None].repeat(len(self.position), axis=1)

    def in_context(self, chances: Numbers, lexicons: Sequence[Lexicon]) -> Numbers:
        """The lexicons are of a block's own words, of those of the heading over it, and of classes and ids."""
        facts, tree, size = self.facts, self.tree, self.facts.size
        own, heading = (lexicon.evidence(self.words, len(size)) for lexicon in lexicons[:2])
        of_box = lexicons[2].evidence(facts.name_words, tree.root + 1)
        inner = np.where(facts.wraps, 0, of_box)
        of_names = tree.inherit(inner, np.add)[tree.box]
        noisy, kept = facts.names & _NOISE > 0, chances * size
        amounts = np.array([kept, size, kept * noisy, of_names * size, chances, own])
        sums = tree.sums(amounts)
        total = sums[0, -1] + 1
        share = sums[0] / total
        boxes = _rows(share, sums[[0, 3]] / sums[1], sums[2] / (sums[0] + 1), sums[4:] / tree.length)
        clean = np.where(noisy, 0, kept).cumsum()
        _, kinds = np.unique(tree.kind[tree.box] << 32 | tree.kind[self.around[0]], return_inverse=True)
        of_kind = np.bincount(kinds, kept)
        names = _bits(facts.names, len(NAMES))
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
            tree.inherit(np.where(facts.box_names & _NOISE, -share, -2), np.maximum)[tree.box],
            *(boxes.take(around, axis=1) for around in self.around),
            *(_shifted(chances[None], step) for step in (-2, -1, 1, 2)),
            *(window[0] / (window[1] + 1) for window in _windows(amounts[:2], (-4, 0), (1, 5), (-12, 13))),
            kept.cumsum() / total,
            clean,
            clean[-1] - clean,
            (of_kind / np.bincount(kinds, size))[kinds],
            of_kind[kinds] / total,
            np.bincount(kinds)[kinds],
            *self._meeting(tree.lineage(int(np.argmax(share > 0.7)) if total > 4 else tree.root)),
            np.append((names * kept).sum(axis=1) / total, total)[:, None].repeat(len(size), axis=1),
        )

    def _core(self, prose: Numbers) -> int:
        """The box with the most prose among its children and grandchildren."""
        boxes = self.tree.root + 1
        return int(np.argmax(np.bincount(self.around[0], prose, boxes) + np.bincount(self.around[1], prose, boxes) / 2))

    def _meeting(self, lineage: Numbers) -> tuple[Numbers, ...]:
        """Where each block's ancestors join a line of boxes: how far up that line, and in how large a box."""
        tree = self.tree
        meeting = tree.inherit(np.where(lineage, tree.numbers, tree.root), np.minimum)[tree.box]
        lowest = meeting.min()
        return tree.depth[lowest] - tree.depth[meeting], self.prose_share[meeting], tree.length[meeting] / len(meeting)


def _reach(href: str) -> int:
    return 3 if href[:1] == "#" else 2 if "#" in href else -1 if ":" in href else 1


def _rows(*parts: Numbers) -> Numbers:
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


def _windows(rows: Numbers, *spans: tuple[int, int]) -> list[Numbers]:
    """For each span, the sums over the blocks from its start up to its end, counted from each block."""
    totals = np.zeros((len(rows), rows.shape[1] + 1))
    rows.cumsum(axis=1, out=totals[:, 1:])
    ends = totals.take(np.array(spans)[:, :, None] + np.arange(rows.shape[1]), axis=1, mode="clip")
    return list((ends[:, :, 1] - ends[:, :, 0]).swapaxes(0, 1))
