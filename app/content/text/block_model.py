"""Boosted decision trees that give each block its chance of being main text."""

from functools import cache
from importlib.resources import files
from itertools import islice
from typing import NamedTuple

import numpy as np

from longline.content.text.box_tree import Numbers
from longline.content.text.words import Lexicon

LEAVES = 16  # of a tree: one bit each
WEIGHTS = "block_model.npz"
_CHUNK = 256  # blocks at a time, which keeps the work in the processor's cache


class Forest(NamedTuple):
    """All tests of all trees are made at once, as in QuickScorer (Lucchese and others, 2015).

    A test that sends a block to the right rules out the leaves on its left. The first leaf left over is the block's.
    """

    rows: Numbers  # of the feature that each distinct test reads
    thresholds: Numbers
    tests: Numbers  # by node and tree
    ruled_out: Numbers  # by node and tree, as bits
    leaves: Numbers  # log odds, by tree and leaf

    def chances(self, features: Numbers) -> Numbers:
        odds = [self._log_odds(features[:, at : at + _CHUNK]) for at in range(0, features.shape[1], _CHUNK)]
        chances: Numbers = 1 / (1 + np.exp(-np.concatenate(odds)))
        return chances

    def _log_odds(self, features: Numbers) -> Numbers:
        goes_right = (features.take(self.rows, axis=0) > self.thresholds[:, None]).astype(np.uint16)
        bits = goes_right.take(self.tests, axis=0)
        bits *= self.ruled_out[:, :, None]
        gone = np.bitwise_or.reduce(bits)
        first = np.bitwise_count(gone & ~(gone + 1))
        odds: Numbers = self.leaves.take(first + np.arange(0, self.leaves.size, LEAVES)[:, None]).sum(axis=0)
        return odds


class BlockModel(NamedTuple):
    by_shape: Forest  # blind to the words in classes and ids
    in_context: Forest
    lexicons: list[Lexicon]


@cache
def shipped_model() -> BlockModel:
    with files(__package__).joinpath(WEIGHTS).open("rb") as file, np.load(file) as arrays:
        parts = iter(arrays.values())
        by_shape, in_context = (Forest(*islice(parts, len(Forest._fields))) for _ in range(2))
        return BlockModel(by_shape, in_context, [Lexicon(stems, next(parts)) for stems in parts])
