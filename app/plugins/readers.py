"""The parse stage's calls: a handler reads what is not HTML, and extractors add fields."""

from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from longline.content.html.charset import html_of
from longline.content.html.page import DecodedPage, ParsedPage, ParseOptions, assemble
from longline.content.markup_limits import MAX_CHARACTERS
from longline.content.text.content import Content
from longline.content.text.language import choose_language, primary_code
from longline.content.text.metadata import MAX_DESCRIPTION, MAX_TITLE, iso_date, one_line
from longline.core.http.headers import Headers
from longline.core.parse_results import Extracted, PluginFaults
from longline.core.settings.model import Settings
from longline.core.settings.plugin_names import label_of
from longline.plugins.runner import Waiting, runner
from longline.plugins.stand_in import stand_in_html

# Their text is at most a caption, which many different files may share.
_NOT_WRITING = ("image/", "audio/", "video/")


class HandlerFailed(Exception):
    """The message names the plug-in."""


@dataclass(frozen=True, slots=True)
class Fetched:
    url: str
    media_type: str | None  # None for HTML
    headers: Headers
    body: bytes
    truncated: bool

    def as_argument(self) -> dict[str, Any]:
        return {
            "url": self.url,
            "media_type": self.media_type or "text/html",
            "headers": {name.lower(): self.headers.get(name) for name, _ in self.headers},
            "body": self.body,
            "truncated": self.truncated,
        }


@dataclass(frozen=True, slots=True)
class _Anchor:
    """A handler's link, as the element that the reader of links expects."""

    href: str
    text: str = ""

    def attr(self, name: str, /) -> str | None:
        return self.href if name == "href" else None

    def select_one(self, selector: str, /) -> None:
        return None


def handle(
    name: str, fetched: Fetched, options: ParseOptions, settings: Settings, waiting: Waiting
) -> tuple[ParsedPage, dict[str, Any]]:
    """The page and its fields. Its headers count as any page's do: X-Robots-Tag, Link and Content-Language."""
    (answer,) = runner().call("handler", name, [fetched.as_argument()], settings, waiting)
    if answer.fault:
        raise HandlerFailed(answer.fault)
    given = answer.value
    text = given["text"][:MAX_CHARACTERS].strip()
    notes = [f"text cut at {MAX_CHARACTERS:,} characters"] if len(given["text"]) > MAX_CHARACTERS else []
    content = Content(
        title=one_line(given["title"], MAX_TITLE),
        description=one_line(given["description"], MAX_DESCRIPTION),
        language=primary_code(given["language"])
        or choose_language(text, None, fetched.headers.get("content-language")),
        published_at=iso_date(given["published_at"]),
        text=text,
        page_text=text,
        not_found=False,
        core_text="" if (fetched.media_type or "").startswith(_NOT_WRITING) else None,
    )
    source = DecodedPage("", "utf-8", fetched.url, fetched.headers, notes)
    page = assemble(source, [("a", _Anchor(href)) for href in given["links"] if href], lambda: content, options)
    return replace(page, refresh=None), given["fields"]


def extract(
    fetched: Fetched, page: ParsedPage, dom: str | None, fields: dict[str, Any], settings: Settings, waiting: Waiting
) -> tuple[dict[str, Any], PluginFaults]:
    """`fields` with those of each extractor laid over them, and a note for each that failed."""
    content = page.content
    if fetched.media_type:
        html = stand_in_html(content.title, content.text, content.language)
    else:
        html = dom or html_of(fetched.body, page.charset)
    return call_extractors(page_argument(fetched, content, html, content.text), fields, settings, waiting)


def page_argument(fetched: Fetched, about: Content | Extracted, html: str, text: str) -> dict[str, Any]:
    """What a `Page` is made of, but for its fields."""
    described = {name: getattr(about, name) for name in ("title", "description", "language", "published_at")}
    return fetched.as_argument() | described | {"html": html, "text": text}


def call_extractors(
    argument: dict[str, Any], fields: dict[str, Any], settings: Settings, waiting: Waiting
) -> tuple[dict[str, Any], PluginFaults]:
    faults = {}
    for name in settings.extractors:
        (answer,) = runner().call("extractor", name, [argument | {"fields": fields}], settings, waiting)
        if answer.fault:
            faults[label_of(name)] = answer.fault
        else:
            fields = fields | answer.value
    return fields, faults
