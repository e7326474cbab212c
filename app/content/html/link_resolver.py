"""Resolve and key the links of one page, remembering those that a site repeats on every page."""

import re

from longline.core.urls.keys import canonical, key_hash, url_id
from longline.core.urls.resolve import BadUrl, OtherScheme, origin_of, resolve

MAX_HREF_LENGTH = 65_536  # far past any URL worth a stated refusal
MAX_LINK_CHARACTERS = 4_000_000  # for one page: a long base would otherwise be copied into every link

_REMEMBERED_LINKS = 20_000  # about 7 MB; one visit's pages share most of their links
_MAX_REMEMBERED_LENGTH = 250

# A path that neither resolving nor the canonical form changes, as most are.
_is_plain_path = re.compile(r"(?:/(?![./])[\w.~,=+:@-]*+)++", re.ASCII).fullmatch

ResolvedLink = tuple[str, str]  # the url_id and the URL


class _LinkCache:
    """For each origin and encoding, the hrefs that lead to one place from any of its pages."""

    def __init__(self) -> None:
        self.sites: dict[tuple[str, str], dict[str, ResolvedLink]] = {}
        self.size = 0

    def of(self, origin: str, encoding: str) -> dict[str, ResolvedLink]:
        self.size += (origin, encoding) not in self.sites
        if self.size > _REMEMBERED_LINKS:
            self.sites, self.size = {}, 1
        return self.sites.setdefault((origin, encoding), {})


_cache = _LinkCache()


class LinkResolver:
    """Finds where hrefs lead from one base, and notes the malformed ones."""

    def __init__(self, base: str, encoding: str) -> None:
        self._base = base
        self._encoding = encoding
        self._origin = origin_of(base)
        self._key_origin = canonical(self._origin + "/")[:-1]
        self._host_hash = url_id(self._origin + "/")[:16]
        self._characters = 0
        self.exhausted = False
        self.bad: set[str] = set()
        self.known = _cache.of(self._origin, encoding)

    def find(self, href: str) -> ResolvedLink | None:
        """Where `href` leads; None if it is malformed or not on the web, or the page is over its limit."""
        if self._characters > MAX_LINK_CHARACTERS:
            self.exhausted = True
            return None
        if len(href) > MAX_HREF_LENGTH:
            if not href[:64].lstrip().lower().startswith(("data:", "javascript:")):
                self.bad.add(href)
            return None
        if _is_plain_path(path := href.removeprefix(self._origin)):
            url = self._origin + path
            target = self._host_hash + key_hash(self._key_origin + path), url
        else:
            try:
                url = resolve(href, self._base, self._encoding)
            except BadUrl as error:
                self._characters += len(self._base)
                if not isinstance(error, OtherScheme):
                    self.bad.add(href)
                return None
            target = url_id(url), url
        self._characters += len(url)
        if len(href) + len(url) <= _MAX_REMEMBERED_LENGTH and href.startswith(("/", "https://", "http://")):
            self.known[href] = target
            _cache.size += 1
        return target
