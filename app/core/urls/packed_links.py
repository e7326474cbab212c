"""A page's links as they are stored: 8 bytes for each on its own host, and 16 for each on another."""

from collections.abc import Iterable

COUNT_BYTES = 4  # for how many of the links are on the page's own host. These come first.


def pack_links(page_id: str, link_ids: Iterable[str]) -> str:
    """As a bytea literal."""
    host, own, others = page_id[:16], [], []
    for link in link_ids:
        if link[:16] == host:
            own.append(link[16:])
        else:
            others.append(link)
    return f"\\x{len(own):0{2 * COUNT_BYTES}x}{''.join(own)}{''.join(others)}"


def unpack_links(page_id: str, packed: bytes | None) -> list[str]:
    if not packed:
        return []
    host, digits = page_id[:16], packed[COUNT_BYTES:].hex()
    end = 16 * int.from_bytes(packed[:COUNT_BYTES])
    own = [host + digits[start : start + 16] for start in range(0, end, 16)]
    return own + [digits[start : start + 32] for start in range(end, len(digits), 32)]
