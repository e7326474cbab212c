import sys

import pytest

from longline.content.html.page import ParseOptions, parse_page
from longline.core.errors import UsageError
from longline.core.http.headers import Headers
from longline.core.settings.model import Settings
from longline.core.settings.values import convert
from longline.net.browser.install import require_browser
from longline.pipeline.policies.render_policy import is_on, looks_like_shell, mode_of
from longline.testweb.generated import article
from longline.testweb.scripted import SHELL

MENU = "<nav>" + "".join(f"<a href=/{number}>Department number {number}</a>" for number in range(20)) + "</nav>"
BUNDLE = "<script src=/app.js></script>"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (SHELL.decode(), True),
        ("<app-root></app-root><script type=module src=main.js></script>", True),
        ("<h1>Quotes</h1><SCRIPT type='text/javascript'>document.write(quotes)</SCRIPT>", True),
        (f'{MENU}<div class="wide" id="__next"> </div>{BUNDLE}', True),
        (f"{MENU}<main id=app>Loading…</main>{BUNDLE}", True),
        (f'{MENU}<div id="app"><p>Open from nine to five.</p></div>{BUNDLE}', False),
        (f'{MENU}<div id="apple"></div><div data-id="root"></div>{BUNDLE}', False),
        (f'<p>{article("long", 400)}</p><div id="root"></div>{BUNDLE}', False),
        ("<p>Hello", False),
        ('<p>Hello<script type="application/ld+json">{}</script><script type=text/template></script>', False),
    ],
)
def test_a_shell_has_scripts_and_next_to_no_text(markup, expected):
    page = parse_page(markup.encode(), "http://a.test/", Headers(), ParseOptions())
    assert looks_like_shell(page.content.page_text, markup.encode()) is expected


def test_the_nearest_pattern_gives_a_hosts_mode():
    hosts = {"*.a.test": "always", "static.a.test": "never"}
    settings = Settings(render="auto", render_hosts=hosts)
    modes = [mode_of(settings, host) for host in ("a.test", "app.a.test", "static.a.test", "ba.test")]
    assert modes == ["always", "always", "never", "auto"]
    assert is_on(Settings(render_hosts=hosts))
    assert not is_on(Settings(render_hosts={"a.test": "never"}))


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("render", "yes", "choose one of"),
        ("render_hosts", '{"a.test": "yes"}', "one of never, auto, always"),
        ("render_hosts", '{"https://a.test": "auto"}', "without a scheme"),
    ],
)
def test_a_bad_mode_is_refused_in_words(key, value, words):
    with pytest.raises(UsageError, match=words):
        convert(key, value, "--set")


def test_a_missing_browser_is_named(monkeypatch, tmp_path):
    with pytest.raises(UsageError, match="which is no program"):
        require_browser(Settings(chromium=str(tmp_path / "none")))
    monkeypatch.setitem(sys.modules, "playwright", None)
    with pytest.raises(UsageError, match=r"longline\[render\]"):
        require_browser(Settings())
