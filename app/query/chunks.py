"""Chunks: a document's Markdown in pieces to embed, each with an id that lasts as long as its words."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from typing import TYPE_CHECKING

from longline.core.errors import UsageError

if TYPE_CHECKING:
    from longline.content.markdown.chunking import Passage

USUAL_CHUNK_SIZE = 1500  # characters; of English prose, that is well within the 512 tokens that many models read
SMALLEST_CHUNK_SIZE = 100
LARGEST_CHUNK_SIZE = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Chunk:
    id: str
    document_id: str
    url: str
    headings: list[str] = field(hash=False)  # outermost first
    anchor: str | None  # the id of the last of them in the page
    text: str


def checked_chunk_size(size: int) -> int:
    if not isinstance(size, int) or not SMALLEST_CHUNK_SIZE <= size <= LARGEST_CHUNK_SIZE:
        raise UsageError(
            f"bad chunk size {size!r:.80}: give {SMALLEST_CHUNK_SIZE} to {LARGEST_CHUNK_SIZE:,} characters"
        )
    return size


def chunks_of(document_id: str, url: str, passages: Iterable["Passage"]) -> list[Chunk]:
    """An id covers neither place nor anchor: generators number their anchors, so a new section shifts both."""
    seen: Counter[tuple[tuple[str, ...], str]] = Counter()
    chunks = []
    for passage in passages:
        seen[words := (passage.headings, passage.text)] += 1
        digest = sha256(json.dumps([*words, seen[words]]).encode()).hexdigest()
        chunks.append(
            Chunk(
                id=f"{document_id}-{digest[:16]}",
                document_id=document_id,
                url=url,
                headings=list(passage.headings),
                anchor=passage.anchor,
                text=passage.text,
            )
        )
    return chunks
