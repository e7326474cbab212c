import pytest

from longline.handlers.text import Text
from longline.plugins import Resource

GUIDE = """---
title: "Brewing: a guide"
date: 2024-03-01
tags: [tea]
---
# Tea *notes*

Steep **green** tea, as [the table](table.md#green) and [the shop][shop] say,
or see https://b.test/wiki/Tea_(drink).

- one `x_y`
- ~~two~~

| Kind | Minutes |
|---|---|
| Green | 2 |

```sh
curl https://c.test/not-a-link
  # indented
```

<script>alert(1)</script>

[shop]: /shop
"""


def read(body, name="file.txt", content_type="text/plain"):
    body = body.encode() if isinstance(body, str) else body
    headers, media_type = {"content-type": content_type}, content_type.partition(";")[0]
    return Text()(Resource(url=f"http://a.test/{name}", media_type=media_type, body=body, headers=headers))


def test_plain_text_keeps_its_lines_and_gives_its_urls():
    content = read("=====\r\nRead me\r\n\r\n\r\n  # not *marked* \r\nSee <http://b.test/x>, (http://b.test/y).\fEnd")
    assert content.text == "=====\nRead me\n\n  # not *marked*\nSee <http://b.test/x>, (http://b.test/y).\n\nEnd"
    assert (content.title, content.links) == ("Read me", ["http://b.test/x", "http://b.test/y"])


@pytest.mark.parametrize(
    ("encoding", "content_type"),
    [
        ("utf-8", "text/plain"),
        ("utf-8-sig", "text/plain; charset=iso-8859-1"),
        ("utf-16", "text/plain"),
        ("koi8-r", "text/plain; charset=KOI8-R"),
        ("cp1251", "text/plain"),
    ],
)
def test_any_encoding_is_read(encoding, content_type):
    words = "Зелёный чай заваривают две минуты, а чёрный дольше."
    assert read(words.encode(encoding), content_type=content_type).text == words


@pytest.mark.parametrize(("name", "content_type"), [("a.MD?raw=1", "text/plain"), ("a", "text/markdown")])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_markdown_gives_what_a_reader_sees(name, content_type, line_end):
    content = read(GUIDE.replace("\n", line_end), name, content_type)
    assert content.text.split("\n\n") == [
        "Tea notes",
        "Steep green tea, as the table and the shop say, or see https://b.test/wiki/Tea_(drink).",
        "one x_y\n~~two~~",
        "Kind\tMinutes\nGreen\t2",
        "curl https://c.test/not-a-link\n  # indented",
    ]
    assert (content.title, content.published_at) == ("Brewing: a guide", "2024-03-01")
    assert content.links == ["table.md#green", "/shop", "https://b.test/wiki/Tea_(drink)"]


def test_rules_at_the_top_are_no_front_matter():
    content = read("---\nA motto\n\n---\nThe *title*\n===\n", "a.md")
    assert (content.text, content.title) == ("A motto\n\nThe title", "The title")


def test_a_mislabelled_binary_file_is_refused():
    with pytest.raises(ValueError, match="binary"):
        read(bytes(range(256)) * 4)
