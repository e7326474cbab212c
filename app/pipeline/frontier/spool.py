"""Keeps a list of seeds on disk, and gives it back in chunks."""

import hashlib
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO

import msgspec

from longline.content.seeds.seed_file import SeedLine
from longline.core.errors import UsageError
from longline.core.plain_text import one_line
from longline.core.urls.keys import url_id

_CHUNK = 10_000
_HOSTS_REMEMBERED = 250_000
_PARTITIONS = 32


class SpooledSeed(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    key: str
    text: str
    error: str | None = None
    weight: float | None = None


_decode = msgspec.json.Decoder(list[SpooledSeed]).decode


class ChunkFile:
    """Chunks of seeds in a file that has no name. Several threads may read it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._spans: list[tuple[int, int]] = []

    def add(self, seeds: list[SpooledSeed]) -> None:
        start = self._file.tell()
        self._spans.append((self._file.write(msgspec.json.encode(seeds)), start))
        self._file.flush()

    def __len__(self) -> int:
        return len(self._spans)

    def __iter__(self) -> Iterator[list[SpooledSeed]]:
        return (_decode(self.json(number)) for number in range(len(self)))

    def json(self, number: int) -> bytes:
        return os.pread(self._file.fileno(), *self._spans[number])


@dataclass(frozen=True)
class Spool:
    """A batch's identity and scope rest on all of its seeds, so they are read more than once."""

    chunks: ChunkFile
    digest: str
    first_url: str | None
    first_error: str | None

    def require_a_url(self) -> None:
        if self.first_url is None:
            raise UsageError(f"no usable seed: {self.first_error}" if self.first_error else "no seeds were given")


@contextmanager
def spooled(lines: Iterable[SeedLine]) -> Iterator[Spool]:
    digest, first_url, first_error = 0, None, None
    remaining = iter(lines)
    with tempfile.TemporaryFile() as file:
        chunks = ChunkFile(file)
        while chunk := [_seed(line) for line in islice(remaining, _CHUNK)]:
            chunks.add(chunk)
            for seed in chunk:
                if seed.error is None:
                    digest += int(seed.key, 16)  # a sum, so that the order of the seeds does not matter
                    first_url = first_url or seed.text
                else:
                    first_error = first_error or f"{seed.text!r}: {seed.error}"
        yield Spool(chunks, f"{digest:x}", first_url, first_error)


def _seed(line: SeedLine) -> SpooledSeed:
    if line.url:
        return SpooledSeed(url_id(line.url), line.url, None, line.weight)
    shown = one_line(line.text)
    return SpooledSeed(
        hashlib.md5(shown.encode(), usedforsecurity=False).hexdigest(), shown, one_line(line.error or ""), None
    )


def new_sites(spool: Spool, scope: str) -> Iterator[list[SpooledSeed]]:
    """The seeds that may widen the scope: most lists name each host many times."""
    seen: set[str] = set()
    for seeds in spool.chunks:
        by_host = {seed.key if scope == "prefix" else seed.key[:16]: seed for seed in seeds if seed.error is None}
        yield [seed for host, seed in by_host.items() if host not in seen]
        seen = set() if len(seen) > _HOSTS_REMEMBERED else seen
        seen.update(by_host)


def grouped_by_host(chunks: Iterator[list[SpooledSeed]]) -> Iterator[list[SpooledSeed]]:
    """The hosts first appear in the order given, and each host's seeds keep theirs.

    Seeds of hosts that an earlier chunk had come last, partitioned by id: indexes take those twice as fast.
    """
    seen: set[str] = set()
    with ExitStack() as stack:
        partitions: dict[int, ChunkFile] = defaultdict(lambda: ChunkFile(stack.enter_context(tempfile.TemporaryFile())))
        for seeds in chunks:
            later = defaultdict(list)
            for seed in seeds:
                if seed.key[:16] in seen:
                    later[int(seed.key[:2], 16) * _PARTITIONS // 256].append(seed)
            for number, own in later.items():
                partitions[number].add(own)
            yield [seed for seed in seeds if seed.key[:16] not in seen]
            if len(seen) < _HOSTS_REMEMBERED:
                seen.update(seed.key[:16] for seed in seeds)
        remaining = chain.from_iterable(chunk for number in sorted(partitions) for chunk in partitions[number])
        while seeds := list(islice(remaining, _CHUNK)):
            yield seeds
