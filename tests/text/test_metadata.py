import pytest
from text.pages import read

from longline.content.html.page import ParseOptions, parse_page
from longline.content.text.metadata import MAX_TITLE, iso_date
from longline.core.http.headers import Headers

GERMAN = (
    "Der Hafen bleibt bis zum Ende der Woche geschlossen, weil der Sturm mehrere Anleger beschädigt hat. Die Fischer "
    "müssen ihre Boote deshalb in der Nachbarstadt festmachen und hoffen, dass die Arbeiten schnell beendet werden."
)
ENGLISH = "The harbour is closed for the rest of the week, and the boats have to go to the town that lies north of it."


@pytest.mark.parametrize(
    ("html", "title"),
    [
        ("<title> Fish\n &amp; chips\x1b </title><h1>Other</h1>", "Fish & chips"),
        ('<title> </title><meta property="og:title" content="Shared"><h1>Other</h1>', "Shared"),
        ("<svg><title>Icon</title></svg><h1>Heading</h1>", "Heading"),
        (f"<title>{'x' * 5000}</title>", "x" * MAX_TITLE),
        ("<p>Text", None),
    ],
)
def test_title(html, title):
    assert read(html).title == title


@pytest.mark.parametrize(
    ("html", "description"),
    [
        ('<meta property="og:description" content="Second"><meta NAME="Description" content="A\n b">', "A b"),
        ('<meta name="description" content=" "><meta property="og:description" content="Second">', "Second"),
        ('<meta name="description"><p>Text', None),
    ],
)
def test_description(html, description):
    assert read(html).description == description


@pytest.mark.parametrize(
    ("html", "header", "language"),
    [
        ('<html lang="pt-BR"><p>Oi', "de", "pt"),
        ('<meta property="og:locale" content="de_DE"><p>Hi', None, "de"),
        ('<html lang="{{lang}}"><p>Hi', "fr-CA, en", "fr"),
        ('<html lang="und"><p>Hi', None, None),
        ('<html lang="en"><p>Hallo', None, "en"),
        (f'<html lang="en"><p>{GERMAN * 2}', None, "de"),
        (f"<p>{GERMAN}", None, "de"),
        (f"<p>{ENGLISH}", None, "en"),
        ("<p>" + "港口因为暴风雨关闭了一个星期，渔民只好把船停在别的城市。" * 2, None, "zh"),
        ("<p>" + "ท่าเรือปิดหนึ่งสัปดาห์เพราะพายุ ชาวประมงต้องจอดเรือที่เมืองอื่น", None, "th"),
    ],
)
def test_language(html, header, language):
    assert read(html, language_header=header).language == language


@pytest.mark.parametrize(
    ("html", "path", "published"),
    [
        ('<meta property="article:published_time" content="2021-03-04T05:06:07Z">', "", "2021-03-04T05:06:07+00:00"),
        ('<script type="application/ld+json">{"datePublished": "2021-03-04", }</script>', "", "2021-03-04"),
        ('<meta name="date" content="0001-01-01"><time pubdate datetime="2021-03-04">x</time>', "", "2021-03-04"),
        ('<article><time class="updated" datetime="2022-01-01"></time><time datetime="2021-03-04">', "", "2021-03-04"),
        ("<p>Text", "2021/03/04/story", "2021-03-04"),
        ('<meta name="date" content="2020-01-02">', "2021/03/04/story", "2020-01-02"),
        ('<article><time datetime="2021-03-04">x</time></article>' * 2, "", None),
        ('<meta property="article:modified_time" content="2021-03-04">', "?from=/2021/03/04/", None),
    ],
)
def test_date(html, path, published):
    assert read(html, f"http://site.test/{path}").published_at == published


@pytest.mark.parametrize(
    ("written", "iso"),
    [
        ("2021/3/4", "2021-03-04"),
        ("20210304", "2021-03-04"),
        ("2021-03-04T05:06:07", "2021-03-04"),
        ("2021-03-04 05:06:07.89 +0530", "2021-03-04T05:06:07+05:30"),
        ("2021-03-04T05:06:07+23:00", "2021-03-04"),
        ("Thu, 04 Mar 2021 05:06:07 GMT", "2021-03-04T05:06:07+00:00"),
        ("March 4, 2021", "2021-03-04"),
        ("4 Mar 2021", "2021-03-04"),
        ("4 Mar 2021 05:06:07 +0100", "2021-03-04T05:06:07+01:00"),
        ("February 30, 2021", None),
        ("2021-02-30", None),
        ("03/04/2021", None),
        ("yesterday", None),
        ("", None),
    ],
)
def test_forms_of_dates(written, iso):
    assert iso_date(written) == iso


@pytest.mark.parametrize(
    ("targets", "canonical"),
    [(["/news/1"], "http://site.test/news/1"), (["2"], "http://site.test/news/2"), (["/a", "/b"], None), ([], None)],
)
def test_canonical_is_resolved_and_costs_no_text(targets, canonical):
    html = "".join(f'<link rel="canonical" href="{target}">' for target in targets) + "<p>Text"
    parsed = parse_page(html.encode(), "http://site.test/news/1", Headers([]), ParseOptions())
    assert (parsed.canonical, parsed.content.text) == (canonical, "Text")
