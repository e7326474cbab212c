"""The hashes that say whether two pages, or two versions of one, are the same. They are stored, and must not change."""

from hashlib import sha256
from typing import Any

from msgspec import json

from longline.content.fingerprints.minhash import MIN_WORDS, text_hash
from longline.content.text.content import Content


def is_told_by_bytes(content: Content) -> bool:
    """Whether a handler's text says too little to tell one file from another, or a file from its next version."""
    return content.core_text == "" or len(content.text) < 10 * MIN_WORDS


def change_hash(text: str, fields: dict[str, Any], content_hash: bytes | None) -> bytes:
    """What decides whether a document has changed: its text, its fields if it has any, and its bytes if given."""
    if fields:
        text += "\0" + json.encode(fields, order="sorted").decode()
    return text_hash(f"{text}\0{content_hash.hex()}" if content_hash else text)


def outline_hash(outline: str) -> bytes:
    return sha256(outline.encode()).digest()[:8]


def rendered_hash(body_hash: bytes, dom: bytes) -> bytes:
    return sha256(body_hash + sha256(dom).digest()).digest()


def shell_hash(body_hash: bytes, url_id: str) -> bytes:
    """Of a page that failed to render: shells of the same bytes are not the same page."""
    return sha256(body_hash + url_id.encode()).digest()


def exact_band(content_hash: bytes) -> int:
    """The content hash serves as a page's first band, so that exact copies are found the same way as near ones."""
    return int.from_bytes(content_hash[:8], signed=True)
