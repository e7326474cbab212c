"""Fingerprints that find and confirm near-duplicate pages."""

import hashlib
import zlib
from dataclasses import dataclass

import numpy as np

from longline.parse.content import Content

DEFAULT_THRESHOLD = 0.75


@dataclass(frozen=True, slots=True)
class Fingerprint:
    bands: tuple[int, ...]
    sketch: bytes


def text_hash(text: str) -> bytes:
    return hashlib.sha256(" ".join(text.split()).encode("utf-8", "replace")).digest()[:16]


def fingerprint(content: Content) -> Fingerprint | None:
    words = content.text.lower().split()
    if len(words) < 50:
        return None
    hashes = np.array([zlib.crc32(" ".join(words[i : i + 3]).encode()) for i in range(len(words) - 2)], np.uint32)
    factors = np.array([zlib.crc32(b"%d" % i) | 1 for i in range(60)], np.uint32)
    sketch = (hashes[:, None] * factors).min(axis=0).tobytes()
    digests = (hashlib.sha256(sketch[i : i + 20]).digest()[:8] for i in range(0, 240, 20))
    return Fingerprint(tuple(int.from_bytes(digest, signed=True) for digest in digests), sketch)


def match(sketch_a: bytes, sketch_b: bytes, threshold: float) -> float | None:
    similarity = float(np.mean(np.frombuffer(sketch_a, np.uint32) == np.frombuffer(sketch_b, np.uint32)))
    return similarity if similarity >= threshold else None
