"""Numbers the live documents, and finds the one at which a link ends, for whole arrays of ids at once."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from longline.core.urls.packed_links import COUNT_BYTES

Ids = NDArray[np.uint64]  # a row a URL: its host's hash, and its own
Numbers = NDArray[np.int32]

NOWHERE = -1


def as_ids(url_ids: Iterable[str]) -> Ids:
    return _words(bytes.fromhex("".join(url_ids))).reshape(-1, 2)


def as_url_ids(ids: Ids) -> list[str]:
    return ids.astype(">u8").tobytes().hex(" ", 16).split()


def unpack_many(pages: Ids, lists: Sequence[bytes]) -> tuple[NDArray[np.intp], Ids]:
    """All links in the pages' packed lists: for each, the place of its page in `pages`, and its target."""
    ends = [COUNT_BYTES + 8 * int.from_bytes(packed[:COUNT_BYTES]) for packed in lists]
    own = [packed[COUNT_BYTES:end] for packed, end in zip(lists, ends, strict=True)]
    others = [packed[end:] for packed, end in zip(lists, ends, strict=True)]
    places = np.arange(len(lists))
    own_places = places.repeat([len(part) // 8 for part in own])
    other_places = places.repeat([len(part) // 16 for part in others])
    own_targets = np.column_stack([pages[own_places, 0], _words(b"".join(own))])
    other_targets = _words(b"".join(others)).reshape(-1, 2)
    return np.concatenate([own_places, other_places]), np.concatenate([own_targets, other_targets])


class Nodes:
    """A document's number is its place in `documents`. Each alias, a redirect or a duplicate, leads to another URL."""

    def __init__(self, documents: Ids, aliases: Ids, leads_to: Ids) -> None:
        # In the order of the tables' keys, which also keeps a host's pages together in memory.
        self.documents: Ids = documents[np.lexsort((documents[:, 1], documents[:, 0]))]
        known = np.concatenate([self.documents, aliases])
        keys = _keys(known)
        order = keys.argsort()
        self._keys, self._hosts, self._numbers = keys[order], known[order, 0], order.astype(np.int32)

        # Each round doubles the hops that are followed. The last entry is where NOWHERE, as an index, leads.
        ends = np.concatenate([np.arange(len(documents)), self.find(leads_to), [NOWHERE]]).astype(np.int32)
        for _ in range(len(aliases).bit_length()):
            ends[len(documents) :] = ends[ends[len(documents) :]]
        ends[ends >= len(documents)] = NOWHERE  # still on an alias, so in a loop
        self._numbers = ends[order]

    def __len__(self) -> int:
        return len(self.documents)

    def find(self, ids: Ids) -> Numbers:
        """The number of the document at which each URL ends, or NOWHERE."""
        found = np.full(len(ids), NOWHERE, np.int32)
        if len(self._keys):
            keys = _keys(ids)
            order = keys.argsort()  # searching in order is several times faster
            keys = keys[order]
            places = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
            same = (self._keys[places] == keys) & (self._hosts[places] == ids[order, 0])
            found[order[same]] = self._numbers[places[same]]
        return found


def _keys(ids: Ids) -> NDArray[np.uint64]:
    """numpy searches 64 bits far faster than 128. Of two pages with one key, one would lose the links to it."""
    keys: NDArray[np.uint64] = ids[:, 0] * np.uint64(0x9E3779B97F4A7C15) + ids[:, 1]
    return keys


def _words(data: bytes) -> NDArray[np.uint64]:
    return np.frombuffer(data, ">u8").astype(np.uint64)
