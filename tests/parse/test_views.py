import pytest

from longline.content.html.page import ParseOptions, parse_page
from longline.core.http.headers import Headers
from longline.core.urls.keys import url_id
from longline.core.urls.refusals import refuse_shape

APP = "http://a.test/app/"


def parse(*hrefs, url=APP, more="", rendered=True):
    html = more + "".join(f'<a href="{href}">on</a>' for href in hrefs)
    return parse_page(html, url, Headers([]), ParseOptions(rendered=rendered))


def links(*hrefs, **options):
    return [url.removeprefix(APP) for url in parse(*hrefs, **options).links.values()]


@pytest.mark.parametrize(
    ("href", "view"),
    [
        ("#/agenda", "#/agenda"),
        ("#!/agenda", "#!/agenda"),
        ("#!agenda", "#!agenda"),
        ("/app/#/a/b#notes", "#/a/b"),
        (APP + "#/thé vert", "#/th%C3%A9%20vert"),
        ("#/item?id=7", "#/item?id=7"),
    ],
)
def test_a_route_is_a_link_only_in_a_rendered_page(href, view):
    assert links(href) == [view]
    assert links(href, rendered=False) == []


def test_sections_and_the_first_view_are_the_page_itself():
    assert links("#section", "#", "#/", "#!", "#!/", "#a/b") == []


def test_a_route_of_another_page_leads_to_that_page():
    assert links("/other#/x") == ["http://a.test/other"]


def test_a_parameter_that_names_a_heading_only_scrolls():
    hrefs = "#/guide?id=setup", "#/api?id=calls", "#/?id=home"
    assert links(*hrefs, url=APP + "#/guide", more="<h2 id=setup>Set-up</h2>") == ["", "#/api"]


def test_a_view_takes_neither_its_shells_canonical_nor_a_refresh_to_it():
    page = parse(url=APP + "#/a", more=f'<link rel=canonical href="{APP}"><meta http-equiv=refresh content="0;{APP}">')
    assert (page.canonical, page.refresh) == (None, None)


def test_views_have_ids_of_their_own():
    assert len({url_id(APP + rest) for rest in ("", "#/a", "#/b", "%23/a", "#/a?x=1")}) == 5
    assert url_id(APP + "?utm_source=x#/%7Ea") == url_id(APP + "#/~a")
    assert refuse_shape(APP + "#/files/report.pdf", 2000) is None
