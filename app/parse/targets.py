"""Resolve and key the links of one page, remembering those that a site repeats on every page."""

from functools import lru_cache

from longline.urls.keys import url_id
from longline.urls.resolve import BadUrl, OtherScheme, origin_of, resolve

MAX_HREF_LENGTH = 65_536  # far past any URL worth a stated refusal
MAX_LINK_CHARACTERS = 4_000_000  # for one page: a long base would otherwise be copied into every link
_MAX_REMEMBERED_LENGTH = 400

Target = tuple[str, str]  # the url_id and the URL


def _target(href: str, base: str, encoding: str) -> Target:
    url = resolve(href, base, encoding)
    return url_id(url), url


_remembered_target = lru_cache(maxsize=16_384)(_target)


class Targets:
    """Finds where hrefs lead from one base, and counts the malformed ones."""

    def __init__(self, base: str, encoding: str) -> None:
        self.bad: set[str] = set()
        self.characters_left = MAX_LINK_CHARACTERS
        self._base = base
        self._root = origin_of(base) + "/"
        self._encoding = encoding

    def find(self, href: str) -> Target | None:
        """Where `href` leads; None if it is malformed or not on the web."""
        if len(href) > MAX_HREF_LENGTH:
            if not href[:64].lstrip().lower().startswith(("data:", "javascript:")):
                self.bad.add(href)
            return None
        # Give the cache only as much of the base as matters, so that other pages find the entry.
        if href.startswith(("https://", "http://")):
            base = ""
        elif href[:1] == "/":
            base = self._root
        else:
            base = self._base
            if href[:1] == "#":
                href = "#"
        length = len(href) + len(base)
        self.characters_left -= length
        try:
            return (_remembered_target if length <= _MAX_REMEMBERED_LENGTH else _target)(href, base, self._encoding)
        except OtherScheme:
            return None
        except BadUrl:
            self.bad.add(href)
            return None
