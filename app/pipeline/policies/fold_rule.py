"""Whether two pages are alike, and whether folding one into the other would lose anything."""

import re
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from longline.content.fingerprints.minhash import DEFAULT_THRESHOLD, have_same_names, text_similarity, title_hash
from longline.core.parse_results import Signature
from longline.core.reasons import Reason
from longline.core.settings.model import Settings
from longline.core.stored_values import ComparedPage
from longline.core.urls.domains import without_www
from longline.core.urls.keys import canonical
from longline.core.urls.resolve import target_of

_FOLDER_INDEX = re.compile(r"/(?:(?:index|default)\.[a-z]{3,5})?$", re.IGNORECASE)


class Likeness(NamedTuple):
    similarity: float
    reason: Reason | None  # for a fold; none if their titles or headings differ


def likeness(page: Signature, other: Signature, settings: Settings) -> Likeness | None:
    if page.content_hash == other.content_hash:
        return Likeness(1.0, Reason.EXACT_DUPLICATE)
    if not (settings.near_duplicates and page.sketch and other.sketch):
        return None
    similarity = text_similarity(page.sketch, other.sketch, settings.near_duplicate_threshold or DEFAULT_THRESHOLD)
    if similarity is None:
        return None
    return Likeness(similarity, Reason.NEAR_DUPLICATE if have_same_names(page.sketch, other.sketch) else None)


def sameness(page: ComparedPage, other: ComparedPage) -> tuple[bool, ...]:
    """The signs that two pages which are alike are one page, the strongest first."""
    own, others = page.signature, other.signature
    return (
        own.content_hash == others.content_hash,
        page.text_hash == other.text_hash,
        own.canonical == others.id or others.canonical == own.id,
        _path_of(page.url) == _path_of(other.url),
    )


def on_one_site(page: ComparedPage, other: ComparedPage) -> bool:
    return without_www(page.url.split("/", 3)[2]) == without_www(other.url.split("/", 3)[2])


def copy_keys(page: ComparedPage) -> list[int]:
    """Keys by which its own copies find a page whose bands an earlier, similar page holds: its text, and its path."""
    sketch = page.signature.sketch
    name = title_hash(sketch) if sketch else page.signature.content_hash
    keys = (b"text" + name + page.text_hash, b"path" + name + _path_of(page.url).encode())
    return [int.from_bytes(blake2b(key, digest_size=8).digest(), signed=True) for key in keys]


@lru_cache(maxsize=512)
def _path_of(url: str) -> str:
    """/a, /a/ and /a/index.html are one path. A hash route is a part of it."""
    address, _, route = url.partition("#")
    path = _FOLDER_INDEX.sub("", target_of(canonical(address)).partition("?")[0])
    return f"{path}#{route.partition('?')[0].strip('!/')}"
