"""What a site is asked, and what it answers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from http.client import responses
from typing import Literal

HTML_TYPE = ("Content-Type", "text/html; charset=utf-8")


class RequestHeaders(Mapping[str, str]):
    """A request's headers, looked up in any case. The values of a repeated name are joined by commas."""

    __slots__ = ("_lines",)

    def __init__(self, lines: str) -> None:
        self._lines = lines  # kept unparsed, as a benchmark logs many requests and reads few headers

    def _pairs(self) -> list[tuple[str, str]]:
        fields = (line.partition(":") for line in self._lines.split("\r\n") if line)
        return [(name, value.strip(" \t")) for name, _, value in fields]

    def __getitem__(self, name: str) -> str:
        wanted = name.lower()
        values = [value for key, value in self._pairs() if key.lower() == wanted]
        if not values:
            raise KeyError(name)
        return ", ".join(values)

    def __iter__(self) -> Iterator[str]:
        return iter({name.lower(): name for name, _ in self._pairs()}.values())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))


@dataclass(frozen=True, slots=True)
class Request:
    """One request. The target is as it came on the wire, each byte one Latin-1 character."""

    method: str
    target: str
    headers: RequestHeaders
    body: bytes = b""


@dataclass(frozen=True)
class _Repeat:
    """Unlike an iterator, this starts again for each request."""

    first: bytes
    chunk: bytes

    def __iter__(self) -> Iterator[bytes]:
        yield self.first
        while True:
            yield self.chunk


@dataclass(frozen=True, slots=True)
class Reply:
    """One answer. A body of bytes gets a Content-Length and one of chunks is sent chunked, unless headers frame it."""

    body: bytes | Iterable[bytes] = b""
    status: int = 200
    headers: Sequence[tuple[str, str]] | Mapping[str, str] = ()  # pairs may repeat a name
    pause: float = 0.0  # seconds between the body's chunks
    delay: float = 0.0  # seconds before the first byte, on top of the site's latency
    verbatim: bool = False  # the body is the whole reply, status line and all
    then: Literal["keep", "close", "hang", "reset"] = "keep"  # what becomes of the connection afterwards

    @classmethod
    def redirect(cls, location: str, status: int = 302) -> "Reply":
        return cls(status=status, headers=[("Location", location)])

    @classmethod
    def text(cls, text: str, status: int = 200) -> "Reply":
        """Plain text, such as a robots.txt."""
        return cls(text.encode(), status, [("Content-Type", "text/plain; charset=utf-8")])

    @classmethod
    def raw(cls, data: bytes | Iterable[bytes], close: bool = True, pause: float = 0.0) -> "Reply":
        """Exactly these bytes, however wrong they are as HTTP."""
        return cls(data, pause=pause, verbatim=True, then="close" if close else "keep")

    @classmethod
    def hang(cls, after: bytes = b"") -> "Reply":
        """Send the raw bytes `after`, then nothing until the client gives up."""
        return cls(after, verbatim=True, then="hang")

    @classmethod
    def reset(cls, after: bytes = b"") -> "Reply":
        """Send the raw bytes `after`, then a TCP reset."""
        return cls(after, verbatim=True, then="reset")

    @classmethod
    def endless(cls, chunk: bytes = b"<p>and so on</p>" * 4096, pause: float = 0.0) -> "Reply":
        """An HTML page that never ends. With a small chunk and a pause, it drips."""
        return cls(_Repeat(b"<!doctype html><title>Endless</title>", chunk), headers=[HTML_TYPE], pause=pause)

    def _pairs(self) -> list[tuple[str, str]]:
        return list(self.headers.items() if isinstance(self.headers, Mapping) else self.headers)

    def header(self, name: str) -> str | None:
        return next((value for key, value in self._pairs() if key.lower() == name.lower()), None)

    def wire(self, method: str) -> Iterator[bytes]:
        """The reply as it is sent: one piece for each write, with the head joined to the first."""
        chunks = [self.body] if isinstance(self.body, bytes) else self.body
        if self.verbatim:
            yield from chunks
            return
        headers = self._pairs()
        bodiless = self.status in (204, 304) or self.status < 200
        if not bodiless and self.header("Content-Length") is None and self.header("Transfer-Encoding") is None:
            if isinstance(self.body, bytes):
                headers.append(("Content-Length", str(len(self.body))))
            else:
                headers.append(("Transfer-Encoding", "chunked"))
                chunks = _chunked(chunks)
        lines = [f"HTTP/1.1 {self.status} {responses.get(self.status, 'Unknown')}"]
        lines += [f"{name}: {value}" for name, value in headers]
        head = b"\r\n".join(map(_encode_line, lines)) + b"\r\n\r\n"
        rest = iter(() if bodiless or method == "HEAD" else chunks)
        yield head + next(rest, b"")
        yield from rest


def _chunked(chunks: Iterable[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        if chunk:  # an empty chunk would end the body
            yield b"%x\r\n%b\r\n" % (len(chunk), chunk)
    yield b"0\r\n\r\n"


def _encode_line(line: str) -> bytes:
    try:
        return line.encode("latin-1")
    except UnicodeEncodeError:
        return line.encode()


def html(title: str = "", text: str = "", links: Iterable[str] = (), *, head: str = "") -> Reply:
    """A small UTF-8 page. Title, text and links are escaped; `head` is markup. Blank lines part paragraphs."""
    paragraphs = "".join(f"<p>{escape(paragraph)}</p>\n" for paragraph in text.split("\n\n") if paragraph)
    anchors = "".join(f'<a href="{escape(link)}">{escape(link)}</a>\n' for link in links)
    page = (
        f'<!doctype html>\n<html><head><meta charset="utf-8"><title>{escape(title)}</title>{head}</head>\n'
        f"<body><main>\n{paragraphs}</main>\n<nav>\n{anchors}</nav></body></html>\n"
    )
    return Reply(page.encode(), headers=[HTML_TYPE])
