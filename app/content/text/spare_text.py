"""A page that a script fills in may have its whole text ready for visitors who run none."""

import json
from collections.abc import Iterator
from html import escape
from itertools import islice
from typing import Literal

from turbohtml import Document, Element

from longline.content.markup_limits import first_tags
from longline.content.text.blocks import Layout
from longline.content.text.element_roles import DIALOG, FOOTER, HIDDEN, NAVIGATION

_LITTLE_TEXT = 250  # bytes
_MOST_PLACES = 20
_MOST_TAGS = 10_000
_FRAME = NAVIGATION | FOOTER | DIALOG | HIDDEN


def add_spare_text(document: Document, layout: Layout) -> Literal["noscript", "JSON-LD"] | None:
    """If the page shows next to nothing, put that text in its tree, and say where it came from."""
    own = (block.size for block in layout.blocks if not block.box.roles & _FRAME and block.linked < 0.5)
    if sum(own) >= _LITTLE_TEXT:
        return None
    for spare in islice(document.iter_elements("noscript"), _MOST_PLACES):
        if len(spare.text.strip()) > _LITTLE_TEXT:
            spare.tag = "div"
            return "noscript"
    text = max(_article_bodies(document), key=len, default="")
    if len(text) <= _LITTLE_TEXT or (body := document.select_one("main") or document.select_one("body")) is None:
        return None
    body.append(article := Element("article"))
    is_markup = "</p>" in text or "<br" in text
    lines = (f"<p>{escape(line)}</p>" for line in text.splitlines())
    article.set_inner_html(first_tags(text if is_markup else "".join(lines), _MOST_TAGS))
    return "JSON-LD"


def _article_bodies(document: Document) -> Iterator[str]:
    for script in islice(document.select("script[type*='ld+json' i]"), _MOST_PLACES):
        try:
            pending = [json.loads(script.text, strict=False)]
        except (ValueError, RecursionError):
            continue
        while pending:
            value = pending.pop()
            if isinstance(value, list):
                pending += value
            elif isinstance(value, dict):
                pending += value.values()
                if isinstance(text := value.get("articleBody"), str):
                    yield text
