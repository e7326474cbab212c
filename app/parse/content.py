"""What a page says: its main text and the facts about it."""

from dataclasses import dataclass

from turbohtml import Document


@dataclass(frozen=True, slots=True)
class Content:
    title: str | None
    description: str | None
    language: str | None
    published_at: str | None
    text: str
    page_text: str
    not_found: bool


def extract_content(
    document: Document, url: str, extractor: str = "fast", language_header: str | None = None
) -> Content:
    """Read a parsed page. The tree is cut down on the way, so take its links first."""
    title = document.select_one("title")
    article = document.article()
    page_text = document.to_text()
    return Content(
        title=(" ".join(title.text.split())[:500] or None) if title else None,
        description=article.description,
        language=article.lang or language_header,
        published_at=None,
        text=page_text if extractor == "all-text" else article.text or page_text,
        page_text=page_text,
        not_found=False,
    )
