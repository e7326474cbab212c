"""How a sketch is laid out, and how one of the first format becomes one of today's.

A sketch has the format, the names, which part stands for each of the four texts, and the parts. It ends with the key
of its heading if the names do not imply that.
"""

import struct

from longline.content.fingerprints import page_names

FORMAT = 2
BINS = 256
BIN_VALUES = 15  # beside 0, which is an empty bin
MAIN, OWN, FULL, ENTRIES = _TEXTS = range(1 + page_names.SIZE, 5 + page_names.SIZE)
HEAD_SIZE = _TEXTS.stop
NO_PART = 255
KEY_SIZE = 8
PART = struct.Struct(f"<I{BINS // 2}s")  # a text's number of runs, and its bins, two to a byte

# Format 1 had a byte for each bin, with 255 values. As 15 divides that, they give exactly today's.
_WIDE_PART = struct.Struct(f"<I{BINS}s")
_NARROWED = bytes([0, *(value % BIN_VALUES + 1 for value in range(255))])


def in_current_format(sketch: bytes) -> bytes:
    """What is damaged stays as it is, for its reader to refuse."""
    count, rest = divmod(len(sketch) - HEAD_SIZE, _WIDE_PART.size)
    if sketch[:1] != b"\x01" or count < 1 or rest not in (0, KEY_SIZE):
        return sketch
    end = len(sketch) - rest
    parts = (PART.pack(runs, _narrowed(bins)) for runs, bins in _WIDE_PART.iter_unpack(sketch[HEAD_SIZE:end]))
    return b"".join((bytes([FORMAT]), sketch[1:HEAD_SIZE], *parts, sketch[end:]))


def _narrowed(wide: bytes) -> bytes:
    bins = wide.translate(_NARROWED)
    return bytes(high << 4 | low for high, low in zip(bins[::2], bins[1::2], strict=True))
