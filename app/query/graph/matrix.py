"""The links between documents as a sparse matrix, at four bytes a link, and PageRank over it. No I/O."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from longline.query.graph.nodes import NOWHERE, Nodes, Numbers, as_ids, unpack_many

DAMPING = 0.85
_TOLERANCE = 1e-8  # of a round's changes, summed. They shrink by DAMPING or faster, so 118 rounds are the most
_BLOCK_LINKS = 250_000


class Columns(NamedTuple):
    """Some documents' links: the first `degrees[0]` targets are those of `sources[0]`, and so on."""

    sources: Numbers
    degrees: Numbers
    targets: Numbers


def columns_of(nodes: Nodes, page_ids: Sequence[str], lists: Sequence[bytes]) -> Columns:
    """From documents' packed links. Several ways to one document count once, and a way back to the page not at all."""
    pages = as_ids(page_ids)
    sources = nodes.find(pages)
    places, ids = unpack_many(pages, lists)
    targets = nodes.find(ids)
    pairs = (places << 32 | targets)[(targets != NOWHERE) & (targets != sources[places])]
    pairs.sort()
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    degrees = np.bincount(pairs >> 32, minlength=len(pages))
    return Columns(sources, degrees.astype(np.int32), (pairs & 0xFFFF_FFFF).astype(np.int32))


def pagerank(size: int, chunks: Iterable[Columns]) -> NDArray[np.float64]:
    """The scores of `size` documents, each of which is a source in one chunk at most. They sum to 1."""
    if size == 0:
        return np.zeros(0)
    # Each block's product is as long as the scores, so a block has at least as many links.
    blocks = list(_blocks(chunks, max(size, _BLOCK_LINKS)))
    # One whole matrix would need a value for each link. The blocks share theirs.
    ones = np.ones(max((len(block.targets) for block in blocks), default=0))
    parts = [(_matrix(size, block, ones), block.sources, DAMPING / np.maximum(block.degrees, 1)) for block in blocks]

    scores, change = np.full(size, 1 / size), 2.0
    while change > _TOLERANCE:
        passed = np.zeros(size)
        for matrix, sources, shares in parts:
            passed += matrix @ (scores[sources] * shares)
        passed += (1 - passed.sum()) / size  # what no link carried: the jumps, and all of the pages without links
        scores, change = passed, float(np.abs(passed - scores).sum())
    return scores


def _blocks(chunks: Iterable[Columns], least_links: int) -> Iterator[Columns]:
    waiting, links = [], 0
    for chunk in chunks:
        waiting.append(chunk)
        links += len(chunk.targets)
        if links >= least_links:
            yield Columns(*map(np.concatenate, zip(*waiting, strict=True)))
            waiting, links = [], 0
    if links:
        yield Columns(*map(np.concatenate, zip(*waiting, strict=True)))


def _matrix(size: int, block: Columns, ones: NDArray[np.float64]) -> csc_array:
    starts = np.zeros(len(block.sources) + 1, np.int32)
    np.cumsum(block.degrees, out=starts[1:])
    return csc_array((ones[: len(block.targets)], block.targets, starts), shape=(size, len(block.sources)))
