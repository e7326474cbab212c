"""The columns of `pages` that hold a page's signature."""

import zlib
from collections.abc import Sequence
from typing import Any

from longline.content.fingerprints.sketch_layout import in_current_format
from longline.core.parse_results import Signature

# Of a page as `p`.
SIGNATURE = "p.url_id, p.content_hash, p.bands, p.sketch, p.canonical"

_DEFLATED = b"\xff"  # any other first byte is a sketch's own format
_RAW_WINDOW = -11  # holds a whole sketch, and is quick to set up


def signature_of(columns: Sequence[Any]) -> Signature:
    """From a row that begins with SIGNATURE."""
    page, content_hash, bands, sketch, canonical = columns[:5]
    return Signature(page, content_hash, bands, inflated(sketch), canonical)


def deflated(sketch: bytes | None) -> bytes | None:
    """Its names are padded, and its parts have most bins in common. PostgreSQL compresses no row so short."""
    if not sketch or sketch.startswith(_DEFLATED):
        return sketch
    compressor = zlib.compressobj(wbits=_RAW_WINDOW, memLevel=4)
    return _DEFLATED + compressor.compress(sketch) + compressor.flush()


def inflated(stored: bytes | None) -> bytes | None:
    """What is damaged stays as it is, for its reader to refuse."""
    if not stored:
        return stored
    try:
        return in_current_format(zlib.decompress(stored[1:], _RAW_WINDOW) if stored.startswith(_DEFLATED) else stored)
    except zlib.error:
        return stored
