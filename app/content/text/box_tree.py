"""A page's boxes as arrays, so that a question is answered for all of them at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from longline.content.text.blocks import Layout

Numbers = NDArray[Any]


class BoxTree:
    """A box's number is lower than its ancestors'. The root is its own parent."""

    def __init__(self, layout: Layout) -> None:
        boxes = layout.boxes
        self.root = len(boxes) - 1
        self.numbers = np.arange(len(boxes))
        self.box = np.array([block.box.index for block in layout.blocks])  # of each block
        self.parent = np.array([(box.parent or box).index for box in boxes])
        self.start = np.array([box.start for box in boxes])
        self.end = np.array([box.end for box in boxes])
        self.roles = np.array([box.own_roles for box in boxes])
        kinds: dict[tuple[str, str], int] = {}  # a tag and a first class; the others tell odd rows from even ones
        self.kind = np.array([kinds.setdefault((box.tag, box.classes.partition(" ")[0]), len(kinds)) for box in boxes])
        self.length = self.end - self.start
        self._jumps = [self.parent]  # to the ancestors 1, 2, 4, ... levels up
        while self._jumps[-1].min() < self.root:
            self._jumps.append(self._jumps[-1][self._jumps[-1]])
        widens = self.length[self.parent] > self.length  # a wrapper that adds no text is no level
        self.depth = self.inherit(widens.astype(int), np.add)
        self._wider = self.inherit(np.where(widens, self.parent, self.root), np.minimum)
        _, groups, counts = np.unique(self.parent << 32 | self.kind, return_inverse=True, return_counts=True)
        self.alike = counts[groups]  # siblings of its kind, and itself

    def inherit(self, values: Numbers, combine: np.ufunc) -> Numbers:
        """Each box's value combined with those of all its ancestors. The root's may count several times."""
        for jump in self._jumps:
            values = combine(values, values[jump])
        return values

    def sums(self, amounts: Numbers) -> Numbers:
        """From a column a block to a column a box."""
        totals = np.zeros((len(amounts), len(self.box) + 1))
        amounts.cumsum(axis=1, out=totals[:, 1:])
        return totals.take(self.end, axis=1) - totals.take(self.start, axis=1)

    def holding(self, position: int | None) -> NDArray[np.bool_]:
        return self.numbers == self.root if position is None else (self.start <= position) & (position < self.end)

    def lineage(self, box: int) -> NDArray[np.bool_]:
        """Which boxes hold all that this one holds."""
        holds: NDArray[np.bool_] = (self.start <= self.start[box]) & (self.end[box] <= self.end)
        return holds

    def ancestors(self, levels: int) -> list[Numbers]:
        """For each block, the smallest box that holds another block too, and then ever wider ones."""
        found = [np.where(self.length[self.box] > 1, self.box, self._wider[self.box])]
        while len(found) < levels:
            found.append(self._wider[found[-1]])
        return found
