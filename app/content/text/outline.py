"""What a text's words do not show: which of its blocks are headings, and where its links lead."""

import re
from collections.abc import Iterable

from longline.content.text.blocks import HEADINGS, Block
from longline.core.urls.keys import canonical
from longline.core.urls.resolve import BadUrl, resolve

_MOST_LINKS = 2000
_LONGEST_HREF = 2000
# A value that may be new at every request: a long run of letters and digits, or a time stamp.
_TOKEN = re.compile(r"(?<==)(?:1\d{9}(?:\d{3})?|(?=[^&]*\d)(?=[^&]*[A-Za-z])[\w%+/=.~-]{16,})(?=&|$)")
_TOKEN_BY_NAME = re.compile(r"(?i)((?:token|nonce|csrf|sig|signature|expires|hash|[?&](?:_|ts|cb|sid|rand))=)[^&]*")
_TOKEN_IN_PATH = re.compile(r"(?<=/)(?=[a-zA-Z]*\d)[0-9a-zA-Z]{32,}(?=/|$)")


def outline_of(blocks: Iterable[Block], url: str) -> str:
    """A line for each heading and each link's target. Tracking parameters and tokens are left out."""
    lines: list[str] = []
    hrefs: dict[str, None] = {}
    for block in blocks:
        if block.box.tag in HEADINGS:
            lines.append(f"{block.box.tag} {block.text}")
        if block.links:
            hrefs |= dict.fromkeys(block.links)
    wanted = [href for href in hrefs if len(href) < _LONGEST_HREF and not href.startswith("#")][:_MOST_LINKS]
    return "\n".join([*lines, *dict.fromkeys(filter(None, (_target(href, url) for href in wanted)))])


def _target(href: str, url: str) -> str:
    try:
        path, mark, query = canonical(resolve(href, url)).partition("?")
    except BadUrl:
        return href if href.startswith(("mailto:", "tel:")) else ""
    return _TOKEN_IN_PATH.sub("", path) + (query and _TOKEN_BY_NAME.sub(r"\1", _TOKEN.sub("", mark + query)))
