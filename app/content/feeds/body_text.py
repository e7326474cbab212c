"""The text of a sitemap or a feed: gunzipped and decoded as a stream, so that it is never held whole."""

import io
from collections.abc import Iterator
from itertools import chain, pairwise

from longline.content import decoding
from longline.content.block_reader import BLOCK, BlockReader
from longline.content.feeds.entries import MAX_BYTES, NotAListing

MAX_LAYERS = 4
# Each gzip member takes a read of the layer around it. Empty members cost time and never reach the limit on size.
_MAX_READS = 250_000


class BodyText:
    """Can be streamed more than once. `cut_note` and `charset_note` describe the latest pass."""

    def __init__(self, body: bytes, content_type: str | None, url: str) -> None:
        self.charset_note: str | None = None
        self._body, self._content_type, self._url = body, content_type, url
        self._layers: list[BlockReader] = []

    def open(self) -> tuple[str, Iterator[str]]:
        """The start of the text, without the space before it, and the blocks that follow."""
        self._layers = [BlockReader(io.BytesIO(self._body), MAX_BYTES, _MAX_READS)]
        while self._layers[-1].is_gzip():
            if len(self._layers) > MAX_LAYERS:
                raise NotAListing(f"more than {MAX_LAYERS} layers of gzip")
            self._layers.append(self._layers[-1].gunzipped())
        decoded = decoding.decode_blocks(self._layers[-1], self._decode_parts)
        blocks = (block.replace("\0", "").replace("\ufeff", "") for block in decoded)
        head = ""
        for block in blocks:
            head = (head + block).lstrip()
            if len(head) >= BLOCK:
                break
        return head, blocks

    def blocks(self, start: int = 0) -> Iterator[str]:
        head, rest = self.open()
        return chain([head[start:]], rest)

    @property
    def cut_note(self) -> str | None:
        """Why the text ended early, if it did. The outermost layer has the cause, which those inside only echo."""
        for layer in self._layers:
            if layer.size > MAX_BYTES:
                return f"cut at {MAX_BYTES >> 20} MiB"
            if layer.reads > _MAX_READS:
                return "cut at the limit on gzip members"
            if isinstance(layer.fault, EOFError) and layer.size:
                return "the gzip data ends early"
            if layer.fault and "Not a gzipped file" not in str(layer.fault):  # which is said of bytes after the end
                return "the gzip data is damaged: read as far as the damage"
        return None

    def _decode_parts(self, parts: Iterator[bytes]) -> Iterator[str]:
        """The first bytes that are not ASCII decide the encoding."""
        first, charset = b"", None
        for part, following in pairwise(chain(parts, [b""])):
            first = first or part + following
            if not charset and not part.isascii():
                charset = self._choose_charset(part + following, first)
            yield decoding.decode(part, charset or "utf-8")

    def _choose_charset(self, sample: bytes, start: bytes) -> str:
        """UTF-8 if the bytes are that, whatever is declared; or else a legacy encoding that is declared; or a guess."""
        guess = decoding.guess_charset(sample.replace(b"<", b" "), self._url)  # blind to a meta element that it quotes
        declaration = decoding.XML_DECLARATION.search(start)
        labels = decoding.header_label(self._content_type), declaration[1].decode() if declaration else None
        declared = [decoding.charset_named(label) or guess for label in labels if label]
        legacy = (charset for charset in declared if not charset.startswith(("utf-", "replacement")))
        charset = guess if guess == "utf-8" else next(legacy, guess)
        if charset not in (declared or ["utf-8"]):
            self.charset_note = f"read as {charset}, which is not the declared encoding"
        return charset
