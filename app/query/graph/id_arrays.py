"""Turns ids and packed links into arrays, which DuckDB reads without a step in Python for each."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from longline.core.urls.packed_links import COUNT_BYTES

Ids = NDArray[np.uint64]  # a row a URL: its host's hash, and its own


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


def _words(data: bytes) -> NDArray[np.uint64]:
    return np.frombuffer(data, ">u8").astype(np.uint64)
