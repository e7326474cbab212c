"""The digests of WARC headers, for which the standard names neither an algorithm nor an encoding."""

import base64
import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Self

_SIZES = {name: hashlib.new(name, usedforsecurity=False).digest_size for name in ("md5", "sha1", "sha256", "sha512")}
_DECODERS: tuple[Callable[[str], bytes], ...] = (
    bytes.fromhex,
    lambda text: base64.b32decode(text + "=" * (-len(text) % 8), casefold=True),
    lambda text: base64.urlsafe_b64decode(text + "=" * (-len(text) % 4)),
)


class Digest(NamedTuple):
    algorithm: str
    value: bytes  # empty if it cannot be decoded

    @classmethod
    def read(cls, field: str | None) -> Self | None:
        """None if there is none that could be checked."""
        label, _, written = (field or "").partition(":")
        if (algorithm := label.lower().replace("-", "")) not in _SIZES or not written.strip():
            return None
        for decode in _DECODERS:
            with suppress(ValueError):
                if len(value := decode(written.strip().rstrip("="))) == _SIZES[algorithm]:
                    return cls(algorithm, value)
        return cls(algorithm, b"")

    @classmethod
    def of(cls, data: bytes, algorithm: str = "sha1") -> Self:
        return cls(algorithm, hashlib.new(algorithm, data, usedforsecurity=False).digest())

    def is_of(self, data: bytes) -> bool:
        return self == self.of(data, self.algorithm)

    def __str__(self) -> str:
        """As Longline writes it."""
        return f"{self.algorithm}:{base64.b32encode(self.value).decode()}"
