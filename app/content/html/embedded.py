"""The files that a page shows. They are links only while a handler takes their kind."""

from collections.abc import Iterator, Sequence

from longline.content.html.links import Element
from longline.core.http.media_types import Wanted
from longline.core.urls.refusals import extension_of

EMBEDDING_TAGS = ("audio", "embed", "img", "object", "source", "video")

# A page that loads pictures lazily has a placeholder in `src`.
_PICTURE_SOURCES = ("data-src", "data-lazy-src", "data-original", "src", "data-srcset", "srcset")


def embedded_files(
    elements: Sequence[tuple[str, Element]], wanted: Wanted, pictures: bool
) -> Iterator[tuple[str, Element]]:
    """Each file's href, with its element. Of a picture in several sizes, one is taken."""
    pictures = pictures and any(media_type.startswith("image/") for media_type in wanted.media_types)
    for tag, element in elements:
        if tag == "img":
            if pictures and (href := next(_picture_sources(element), None)):
                yield href, element
        elif href := element.attr("data" if tag == "object" else "src"):
            declared = (element.attr("type") or "").partition(";")[0].strip().lower()
            if wanted.takes(declared) or extension_of(href.partition("#")[0].strip()) in wanted.extensions:
                yield href, element


def _picture_sources(element: Element) -> Iterator[str]:
    for name in _PICTURE_SOURCES:
        value = (element.attr(name) or "").strip()
        if value and value[:5].lower() != "data:":
            yield value.split(maxsplit=1)[0].rstrip(",") if name.endswith("srcset") else value
