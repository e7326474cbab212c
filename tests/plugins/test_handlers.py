import ast
from datetime import date, datetime
from pathlib import Path

import pytest
from plugins.samples import captioned, pdf, photo, picture

import longline.handlers
from longline.content.html.fallback import parse_with_soup
from longline.content.html.page import ParseOptions, parse_page
from longline.core.http.headers import Headers
from longline.core.http.media_types import ONLY_HTML, Wanted
from longline.handlers.images import Images
from longline.handlers.pdf import Pdf
from longline.plugins import Resource

WANTED = Wanted(frozenset({"image/*", "application/pdf", "a/doc"}), {"pdf": "application/pdf", "doc": "a/doc"})


def read(handler, body):
    return handler()(Resource(url="http://a.test/file", body=body))


def test_the_shipped_handlers_use_only_the_public_protocols():
    sources = [ast.parse(path.read_text()) for path in Path(longline.handlers.__file__).parent.glob("*.py")]
    imported = {node.module for tree in sources for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert {name for name in imported if name.startswith("longline")} == {"longline.plugins"}


def test_a_pdf_gives_its_text_metadata_and_links():
    info = "/Title (On tea) /Subject (Leaves) /Author (The Tea Board) /CreationDate (D:20240301120000+01'00')"
    body = pdf(["Thé vert", "and more"], [], ["See http://b.test/x."], links=["next.pdf"], info=info)
    content = read(Pdf, body)
    assert content.text == "Thé vert\nand more\n\nSee http://b.test/x."
    assert (content.title, content.description) == ("On tea", "Leaves")
    assert content.published_at == datetime.fromisoformat("2024-03-01T12:00+01:00")
    assert content.links == ["next.pdf", "http://b.test/x"]
    assert content.fields == {"pages": 3, "author": "The Tea Board"}


@pytest.mark.parametrize(("written", "meant"), [("D:20240301120000", date(2024, 3, 1)), ("D:20241399", None)])
def test_a_pdf_without_a_title_is_named_by_its_first_line(written, meant):
    content = read(Pdf, pdf(["First", "Second"], info=f"/CreationDate ({written})"))
    assert (content.title, content.published_at) == ("First", meant)


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "PNG"])
def test_a_photo_gives_its_size_as_shown_its_camera_time_and_place(format):
    content = read(Images, photo(format))
    assert (content.description, content.published_at) == ("Café at dawn", "2024-03-01T06:30:00+01:00")
    assert content.fields == {
        "width": 3,
        "height": 4,
        "format": format,
        "mode": "RGB",
        "camera_make": "Acme",
        "taken_at": "2024-03-01T06:30:00+01:00",
        "latitude": -33.86,
        "longitude": 151.2,
    }


@pytest.mark.parametrize("format", ["GIF", "TIFF", "BMP", "AVIF"])
def test_other_formats_give_their_size(format):
    fields = read(Images, picture(format)).fields
    assert (fields["width"], fields["height"], fields["format"]) == (4, 3, format)


def test_an_image_is_read_without_its_pixels():
    body = captioned("A heron")
    assert read(Images, body[: body.index(b"IDAT") + 6]).text == "A heron"
    with pytest.raises(ValueError, match="none of JPEG"):
        read(Images, b"<svg/>")


@pytest.mark.parametrize(
    ("declared", "path", "start", "handled", "plain"),
    [
        ("application/octet-stream", "/get", b"%PDF-1.4", "application/pdf", "application/octet-stream"),
        ("text/html", "/get", b"%PDF-1.4", "application/pdf", "application/pdf"),
        ("text/html", "/a.pdf", b"Sign in", "text/html", "text/html"),
        (None, "/a.pdf", b"<html>", "text/html", "text/html"),
        (None, "/a", b"RIFF\0\0\0\0WEBP", "image/webp", "image/webp"),
        ("application/x-download", "/a.DOC?v=1", b"PK\x03\x04", "a/doc", "application/x-download"),
        ("application/octet-stream", "/a.bin", b"\0\0", "application/octet-stream", "application/octet-stream"),
        ("video/mp4", "/a.pdf", b"\0\0", "video/mp4", "video/mp4"),
    ],
)
def test_a_signature_or_an_extension_speaks_where_the_server_does_not(declared, path, start, handled, plain):
    arguments = f"http://a.test{path}", Headers([("Content-Type", declared)] if declared else []), start
    assert (WANTED.type_of(*arguments), ONLY_HTML.type_of(*arguments)) == (handled, plain)


@pytest.mark.parametrize("parse", [parse_page, parse_with_soup])
def test_embedded_files_are_links_only_for_a_handler(parse):
    body = b"""<img src=a.png alt=Heron><img src="data:image/gif;base64,AA" data-src=lazy><img srcset="s 1x, l 2x">
        <a href=/page>x</a><embed src="e.pdf#page=2"><object data=o type=application/pdf></object><video src=v.mp4>"""

    def links(wanted, head=b""):
        page = parse(head + body, "http://a.test/", Headers(), ParseOptions(anchors=True, wanted=wanted))
        return [url.removeprefix("http://a.test/") for url in page.links.values()]

    assert links(ONLY_HTML) == ["page"]
    assert links(WANTED) == ["page", "a.png", "lazy", "s", "e.pdf", "o"]
    assert links(WANTED, b"<meta name=robots content=noimageindex>") == ["page", "e.pdf", "o"]
    assert links(Wanted(frozenset({"application/pdf"}))) == ["page", "o"]
    assert links(WANTED, b"<meta name=robots content=nofollow>") == []
