"""Makes the addresses of a page's links and pictures absolute, and safe to write in Markdown."""

from contextlib import suppress
from urllib.parse import quote

from turbohtml import Document, Element

from longline.content.html.link_resolver import MAX_HREF_LENGTH, MAX_LINK_CHARACTERS
from longline.core.urls.resolve import BadUrl, resolve

_SAFE_IN_A_LINK = "!#$%&'*+,/:;=?@[]~"
# A picture that loads lazily has a placeholder as its src.
_SOURCES = ("data-src", "data-lazy-src", "data-original", "src", "data-srcset", "srcset")


class Addresses:
    """Only http, https and mailto addresses are given; any other is the empty string."""

    def __init__(self, document: Document, url: str, charset: str) -> None:
        self._base, self._charset = url, charset
        self._room = MAX_LINK_CHARACTERS
        if base := document.select_one("base[href]"):
            self._base = self._absolute(base.attr("href") or "") or url

    def of_link(self, anchor: Element) -> str:
        if (href := anchor.attr("href")) is None or len(href) > MAX_HREF_LENGTH:
            return ""
        if not (href := href.strip()).startswith("mailto:"):
            fragment = "".join(href.partition("#")[1:]).removesuffix("#")
            href = (url := self._absolute(href)) and url + fragment
        return self.spend(quote(href, _SAFE_IN_A_LINK, errors="replace"))

    def of_picture(self, image: Element) -> str:
        for name in _SOURCES:
            source = (image.attr(name) or "").strip()
            if source and (url := self._absolute(source.split()[0].rstrip(",") if "srcset" in name else source)):
                return self.spend(quote(url, _SAFE_IN_A_LINK, errors="replace"))
        return ""

    def spend(self, address: str) -> str:
        """A link is written again for each block within it, so a page could otherwise multiply its size."""
        self._room -= len(address)
        return address if self._room >= 0 else ""

    def _absolute(self, href: str) -> str:
        if len(href) <= MAX_HREF_LENGTH and self._room >= 0:
            with suppress(BadUrl):
                return resolve(href, self._base, self._charset)
        return ""
