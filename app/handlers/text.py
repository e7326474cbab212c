"""The text, title and links of plain text and Markdown files."""

import re
from html.parser import HTMLParser
from urllib.parse import urlsplit

from markdown_it import MarkdownIt

from longline.plugins import Content, Resource

_MARKDOWN_ENDINGS = ("md", "markdown", "mdown", "mkd")
_LONGEST_TITLE = 200
_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?=(?:#.*\n)*+[\w-]+[ \t]*[:=])((?:.*\n)*?)(?:\1|\.\.\.)[ \t]*$", re.M)
_SAID = re.compile(r"^(title|description|date|lang|language|author)[ \t]*[:=][ \t]*([^\s|>\[{].*)", re.M | re.I)
_WRITTEN_URL = re.compile(r"https?://(?:[^\s<>\"`()\[\]，。、；）」]|\([^\s<>\"()]*+\))++")
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f]")
_BLOCKS = frozenset("blockquote details div dl h1 h2 h3 h4 h5 h6 ol p pre section summary table ul".split())  # noqa: SIM905
_LINES = frozenset({"br", "dd", "dt", "li", "tr"})


class Text:
    # Markdown first: a file that its server gives no type is taken for the first, unless its ending says otherwise.
    media_types = ("text/markdown", "text/x-markdown", "text/plain")
    extensions = ("txt", *_MARKDOWN_ENDINGS)

    def __call__(self, resource: Resource) -> Content:
        source = resource.decoded()
        if len(_NOT_TEXT.findall(source, 0, 10_000)) > max(min(len(source), 10_000) / 20, 2):
            raise ValueError("it is binary, whatever its type says")
        # Many servers send Markdown as plain text.
        ending = urlsplit(resource.url).path.rpartition(".")[2].lower()
        is_markdown = "markdown" in resource.media_type or ending in _MARKDOWN_ENDINGS
        return _markdown(source) if is_markdown else _plain(_tidy(source))


def markdown_as_html(source: str) -> str:
    """Without its front matter. Raw HTML passes as it is, so this is for a parser and never for a browser."""
    return str(_MARKDOWN.render(_split(source)[1]))


def _tidy(source: str) -> str:
    return _NOT_TEXT.sub("", "\n".join(source.replace("\f", "\n\n").splitlines()))


def _split(source: str) -> tuple[str, str]:
    source = _tidy(source)
    return (found[2], source[found.end() :]) if (found := _FRONT_MATTER.match(source)) else ("", source)


def _plain(source: str) -> Content:
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in source.split("\n"))).strip("\n")
    return Content(text=text, title=_first_line(text), links=_written_urls(text), fields={"format": "plain"})


def _markdown(source: str) -> Content:
    said = {name.lower(): value.strip().strip("\"'") for name, value in _SAID.findall(_split(source)[0])}
    reader = _Reader()
    reader.feed(markdown_as_html(source))
    reader.close()
    text = reader.text()
    return Content(
        text=text,
        title=said.get("title") or reader.heading or _first_line(text),
        description=said.get("description"),
        language=said.get("lang") or said.get("language"),
        published_at=said.get("date"),
        links=reader.links,
        fields={"format": "markdown"} | ({"author": said["author"]} if "author" in said else {}),
    )


def _first_line(text: str) -> str:
    """That is no mere rule of dashes."""
    return next((line.strip()[:_LONGEST_TITLE] for line in text.split("\n", 20) if re.search(r"[^\W_]", line)), "")


def _written_urls(text: str) -> list[str]:
    return [url.rstrip(".,;:!?'*") for url in _WRITTEN_URL.findall(text)]


class _Reader(HTMLParser):
    """Reads the HTML that Markdown gives, and any that the file itself holds."""

    def __init__(self) -> None:
        super().__init__()
        self.links: list[str] = []
        self.heading = ""
        self._paragraphs: list[list[str]] = [[]]
        self._open = dict.fromkeys(("a", "code", "pre", "script", "style"), False)

    def text(self) -> str:
        return "\n\n".join(filter(None, map(_joined, self._paragraphs)))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given, line = dict(attrs), self._paragraphs[-1]
        if tag in self._open:
            self._open[tag] = True
        if tag == "a" and (href := given.get("href")) and "nofollow" not in (given.get("rel") or ""):
            self.links.append(href)
        elif tag in _BLOCKS:
            self._paragraphs.append([])
        elif tag in _LINES:
            line.append("\n")
        elif tag in ("td", "th") and line and line[-1] != "\n":
            line.append("\t")
        elif tag in ("s", "del"):
            line.append("~~")

    def handle_endtag(self, tag: str) -> None:
        if tag in self._open:
            self._open[tag] = False
        if tag == "h1":
            self.heading = self.heading or _joined(self._paragraphs[-1])
        if tag in _BLOCKS:
            self._paragraphs.append([])
        elif tag in ("s", "del"):
            self._paragraphs[-1].append("~~")

    def handle_data(self, data: str) -> None:
        line = self._paragraphs[-1]
        if not any(self._open.values()):
            self.links += _written_urls(data)
        if self._open["pre"]:
            line.append(data)
        elif not (self._open["script"] or self._open["style"]):
            words = re.sub(r"[ \t\n]+", " ", data)
            if words := words.lstrip(" ") if not line or line[-1][-1] in " \t\n" else words:
                line.append(words)


def _joined(pieces: list[str]) -> str:
    return "\n".join(line.rstrip().replace(" \t", "\t") for line in "".join(pieces).split("\n")).strip("\n")
