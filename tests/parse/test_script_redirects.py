import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longline.content.html.fallback import parse_with_soup
from longline.content.html.page import ParseOptions, parse_page
from longline.content.html.script_redirects import script_exits
from longline.core.http.headers import Headers

URL, TO = "http://a.test/", "http://a.test/main/index.do"


def parse(html, parser=parse_page):
    return parser(html.encode(), URL, Headers([]), ParseOptions())


def script(code):
    return f"<script>{code}</script>".replace("@", "/main/index.do")


@pytest.mark.parametrize("parser", [parse_page, parse_with_soup])
@pytest.mark.parametrize(
    "html",
    [
        script('location.href = "@"'),
        script("window.location='@';"),
        script("top.location.replace( `@` )"),
        script("document.location.assign('main/index.do');"),
        script(r'self.location.href="http:\/\/a.test\/main\u002findex.do"'),
        script("<!--\n// it's moved\n/* location = '/old' */ window.location.href =\n '@'\n//-->"),
        script('"use strict"; var url = "/main/"\nconst to = url + "index.do"; location.href = to'),
        script("location.replace(location.protocol + '//' + location.host + '@' + location.search + location.hash)"),
        script("setTimeout(function () { location.href = '@'; }, 3 * 1000);"),
        script("window.setTimeout(() => location.replace('@'), 500)"),
        script("setTimeout(\"location.href='@'\", 0)"),
        script("function go()\n{\n  location.href = '@'\n}\nsetTimeout('go()', 2000)"),
        script("window.onload = function() { window.location = '@' }"),
        script("const go = () => { location = '@' }; document.addEventListener('DOMContentLoaded', go, false)"),
        script("$(document).ready(function(){ location.href='@' })"),
        script("(function () { try { location.replace('@') } catch (e) { location.href = '@' } })();"),
        script("function go(to) { location.href = to } go('@')"),
        script("function go() { location.href = '@' }") + '<body onLoad="javascript:go();">',
        "<body onload=\"location.href='/main/index.do'\">",
        "<title>Moved</title><p>One moment, <a href=/main/index.do>please</a>" + script("track(); location = '@'"),
    ],
)
def test_a_page_that_only_runs_a_redirect_is_one(html, parser):
    page = parse(html, parser)
    assert (page.refresh, page.by_script) == (TO, True)


@pytest.mark.parametrize(
    "html",
    [
        script("function logOut() { location.href = '@' }"),
        script("button.onclick = () => location.href = '@'"),
        script("form.addEventListener('submit', function () { location = '@' })"),
        script("addEventListener('click', function () { location = '@' })"),
        script("// location.href = '@'"),
        script("log(\"location.href = '@'\")"),
        script("shop.location = '@'; var location2 = '@'; location.href == '@'"),
        script("location.href = '@' + navigator.language"),
        script("location.href = `/${language}/`"),
        script("var to = '@'; if (mobile) to = '/m'; location.href = to"),
        script("old && (location.href = '@')"),
        script("setTimeout(() => location.href = '@', 900000)"),
        script("location.href = '#/home'"),
        script("location.href = location.href"),
        script("location.href = 'myapp://open'"),
        script("function again() { again() } again(); var location_ = 1"),
        "<script type=text/template>location.href = '/x'</script>",
        "<script nomodule>location.href = '/old-browser'</script>",
        "<template>" + script("location.href = '@'") + "</template>",
        "<pre>location.href = '/x'</pre><button onclick=\"location.href='/x'\">Go</button>",
        "<p>" + "A page with things to say. " * 30 + script("location.href = '@'"),
        "<p>" + "A short page, but a real one. " * 5 + script("if (!user) location.href = '@'"),
    ],
)
def test_any_other_mention_of_location_leads_nowhere(html):
    page = parse(html)
    assert (page.refresh, page.links) == (None, {})


@pytest.mark.parametrize(
    "code",
    [
        "if (mobile) { location = '/m' } else { location = '@' }",
        "if (mobile)\n  location = '/m'\nelse\n  location = '@'",
        "if (mobile) location = '/m'; else if (tablet) location = '@';",
        "if (mobile) location = '/m'; location = '@'",
        "(function () { if (seen) return; location = '/m'; location = '@' })()",
    ],
)
def test_an_empty_page_that_chooses_its_way_links_to_each(code):
    page = parse(script(code))
    assert (page.refresh, list(page.links.values())) == (None, [URL + "m", TO])


def test_a_return_before_it_makes_a_redirect_uncertain():
    assert parse(script("(function () { if (seen) { return } location = '@' })()")).refresh is None


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from(["location=", "f()", "function f()", "if(a)", "setTimeout(", "7", *"(){}[]'\"`;\n\\+"]))
)
def test_broken_code_is_only_no_redirect(pieces):
    assert all(one.href for one in script_exits(script("".join(pieces)), URL))


def test_functions_that_call_each_other_without_end_cost_little():
    assert script_exits(script("function f(){f();f();setTimeout(f);(()=>f())()} f(); location"), URL) == []
    assert script_exits(script("const f = () => f(); f(); location"), URL) == []
