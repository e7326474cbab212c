"""The parts of a login that need no server: files of cookies, forms, logout links, options and what is concealed."""

import time
from urllib.parse import parse_qsl

import pytest

from longline.content.html.login_form import FormPage
from longline.core.errors import UsageError
from longline.core.http.headers import Headers, parse_head
from longline.core.urls.session_links import is_logout
from longline.net.cookies import MAX_JAR_BYTES, Cookie, CookieJar
from longline.net.request_target import Target
from longline.net.response import Response
from longline.net.site_session import SiteSession
from longline.pipeline.frontier.access_options import given_access
from longline.pipeline.policies.session_signs import is_login_page

HOME = Target.parse("https://wiki.a.test/")
LINES = [
    "# Netscape HTTP Cookie File",
    "",
    "#HttpOnly_wiki.a.test\tFALSE\t/\tTRUE\t0\tsid\tsecret=1",
    ".a.test\tTRUE\t/\tFALSE\t4102444800\ttheme\tdark blue",
    "wiki.a.test\tFALSE\t/\tFALSE\t0\tempty\t",
    "wiki.a.test\tFALSE\t/\tFALSE\t1000\told\tsecret",
    "a.test\tFALSE\t/\tFALSE\t0\tparent\tsecret",
    ".bank.test\tTRUE\t/\tTRUE\t0\tsid\tsecret",
]
CLEAN = "\n".join(LINES) + "\n"


def given(host="wiki.a.test", **options):
    return given_access(host, **dict.fromkeys(("login", "fields", "cookies", "headers", "ignore")) | options)


def cookies_of(tmp_path, data):
    (tmp_path / "cookies.txt").write_bytes(data if isinstance(data, bytes) else data.encode())
    return given(cookies=tmp_path / "cookies.txt").cookies


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\n".join(LINES[2:]),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode("utf-16"),
        CLEAN.replace("\t", "    "),
        CLEAN.replace("\t0\t", "\t\t"),
        CLEAN.replace("\t0\t", "\t-1\t"),
        CLEAN.replace("4102444800", "4102444800.123456").replace("TRUE", "true"),
        CLEAN.replace("4102444800", "13400000000000000").replace("wiki.a.test", "Wiki.A.test:8443"),
        CLEAN + "a line that is none\n" + CLEAN,
    ],
)
def test_a_cookie_file_gives_the_hosts_live_cookies_however_it_was_saved(tmp_path, saved):
    cookies = cookies_of(tmp_path, saved)
    assert CookieJar(cookies).header_for(HOME) == "sid=secret=1; theme=dark blue; empty="
    assert [cookie.http_only for cookie in cookies] == [True, False, False]


@pytest.mark.parametrize(
    ("saved", "fault"),
    [
        ('[{"name": "sid", "value": "secret"}]', "is JSON"),
        (b"SQLite format 3\0secret", "a browser's own database"),
        ("sid=secret; theme=dark", "line 1 lacks its seven fields"),
        (LINES[5], "have all expired"),
        ("\n".join(LINES[6:]), "no cookie for wiki.a.test, but some for a.test$"),
        ("", "has no cookie for wiki.a.test"),
        ("".join(f"wiki.a.test\tFALSE\t/\tFALSE\t0\tc{n}\tsecret\n" for n in range(51)), "more than 50"),
    ],
)
def test_a_cookie_file_that_is_of_no_use_names_the_cause_and_no_value(tmp_path, saved, fault):
    with pytest.raises(UsageError, match=fault) as raised:
        cookies_of(tmp_path, saved)
    assert "secret" not in str(raised.value).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"host": "*", "ignore": "robots"}, "--ignore is for one named host"),
        ({"host": "*.a.test", "headers": {"X": "secret"}}, "--header is for one named host"),
        ({"ignore": "robots,paywall"}, "not 'paywall'"),
        ({"login": "/login"}, "the whole URL"),
        ({"login": "https://sso.b.test/"}, "another site"),
        ({"login": "https://me:secret@wiki.a.test/"}, "bad URL"),
        ({"host": "https://wiki.a.test", "login": "http://wiki.a.test/"}, "plain http"),
        ({"fields": {"pin": 1234}}, "must be text"),
        ({"fields": "password=secret"}, "must be a mapping"),
        ({"fields": {"password": "env:$secret"}}, "a variable's name"),
        ({"headers": {"X-Key": "secret\r\nHost: b"}}, "one line"),
        ({"headers": {"Bearer secret": ""}}, "a header's name"),
        ({"headers": {"Host": "secret"}}, "sets the header Host itself"),
        ({"cookies": "sid=secret"}, "takes a file"),
        ({"cookies": "missing.txt"}, "No such file"),
    ],
)
def test_a_bad_option_names_the_cause_and_no_value(options, fault):
    with pytest.raises(UsageError, match=fault) as raised:
        given(**options)
    assert "secret" not in str(raised.value)


def test_a_flood_of_cookies_neither_crowds_out_the_session_nor_outgrows_a_servers_limit():
    jar = CookieJar([Cookie("sid", "1", HOME.host, pinned=True)])
    jar.store(HOME, Headers([("Set-Cookie", "sid=2"), *(("Set-Cookie", f"c{n}={'x' * 300}") for n in range(500))]))
    assert jar.header_for(HOME).startswith("sid=2; ")
    assert len(jar.header_for(HOME)) <= MAX_JAR_BYTES


def test_a_cookie_is_not_sent_once_it_has_expired(monkeypatch):
    jar, later = CookieJar(), time.time() + 61
    jar.store(HOME, Headers([("Set-Cookie", "a=1; Max-Age=60"), ("Set-Cookie", "b=2; Max-Age=" + "9" * 400)]))
    assert jar.header_for(HOME) == "a=1; b=2"
    monkeypatch.setattr(time, "time", lambda: later)
    assert jar.header_for(HOME) == "b=2"


def test_a_public_host_gets_credentials_over_plain_http_only_if_the_user_said_so():
    session, plain = SiteSession(HOME.host, CookieJar(), has_credentials=True), Target.parse("http://wiki.a.test/")
    assert [session.covers(plain, lambda ip=ip: ip) for ip in ("93.184.216.34", "10.0.0.1")] == [False, True]
    session.allows_http = True
    assert session.covers(plain, lambda: "93.184.216.34")


def test_only_secrets_are_masked_and_not_the_ids_or_words_that_cookies_also_hold():
    org, token = "550e8400-e29b-41d4-a716-446655440000", "9f8e7d6c5b4a39281706f5e4"
    lines = [f"org={org}; HttpOnly", "session_language=português", f"PHPSESSID={token};\r\n\tPath=/"]
    head = ("HTTP/1.1 200 OK\r\n" + "".join(f"Set-Cookie: {line}\r\n" for line in lines) + "A: b\r\n\r\n").encode()
    body = f"<a href=/{org}/?PHPSESSID={token}>português</a>".encode()
    response = Response(HOME.url, 200, head, parse_head(head)[1], body, body, "10.0.0.1")
    seen = SiteSession(HOME.host, CookieJar(), has_credentials=True).receive(HOME, response, covered=True)
    assert seen.head == b"HTTP/1.1 200 OK\r\nA: b\r\n\r\n"
    assert seen.raw_body == body.replace(token.encode(), b"x" * 24)


FIELDS = "<input name=user><input type=PASSWORD name=pass>"


@pytest.mark.parametrize(
    ("markup", "action", "others"),
    [
        (f"<form method=post>{FIELDS}</form>", "/a/login?next=1", []),
        (f"<base href=/b/><form action=in>{FIELDS}<input type=hidden name=t value='&amp;'>", "/b/in", [("t", "&")]),
        (f"<form action=/join>{FIELDS}<input name=mail></form><form action=/in>{FIELDS}</form>", "/in", []),
        (
            f"<form action=/in>{FIELDS}<input type=checkbox name=a><input type=checkbox name=b checked>",
            "/in",
            [("b", "on")],
        ),
        (
            f"<form action=/in>{FIELDS}<button name=go value=1 formaction=/go></button><button name=no>",
            "/go",
            [("go", "1")],
        ),
        (f"<form id=f action=/in>{FIELDS}</form><input form=f type=hidden name=t value=1>", "/in", [("t", "1")]),
        (
            f"<table><form action=/in><tr><td>{FIELDS}<input type=hidden name=t value=1></form></table>",
            "/in",
            [("t", "1")],
        ),
    ],
)
def test_a_form_is_filled_in_as_a_browser_would(markup, action, others):
    form = FormPage(markup.encode(), "text/html; charset=utf-8", "https://a.test/a/login?next=1").login_form(
        ["user", "pass"]
    )
    body = form.filled_in({"user": "zoë", "pass": "a&b"})[1]
    assert form.action == f"https://a.test{action}"
    assert parse_qsl(body.decode()) == [*others, ("user", "zoë"), ("pass", "a&b")]


def test_a_form_is_sent_in_its_own_charset_and_encoding():
    def sent(attributes):
        page = FormPage(f"<form {attributes}>{FIELDS}".encode(), "text/html; charset=iso-8859-1", HOME.url)
        return page.login_form(["pass"]).filled_in({"pass": "é"})

    assert sent("")[1] == b"user=&pass=%E9"
    assert sent("accept-charset=UTF-8")[1] == b"user=&pass=%C3%A9"
    content_type, body = sent("enctype=multipart/form-data")
    assert content_type.startswith("multipart/form-data; boundary=") and b'name="pass"\r\n\r\n\xe9\r\n' in body


@pytest.mark.parametrize(
    ("target", "text", "expected"),
    [
        *(
            (target, None, True)
            for target in ("/users/sign_out", "/Account/LogOff", "/logout.php?next=/", "/?logout=1")
        ),
        *((target, None, True) for target in ("/wp-login.php?action=logout", "/w?title=Special:UserLogout")),
        ("/d%C3%A9connexion", None, True),
        ("/x", " Sign out [ ada ]", True),
        ("/x", "ログアウト", True),
        *((target, None, False) for target in ("/how-to-log-out", "/blog/outline", "/catalog-out", "/a?next=/logout")),
        ("/help/3", "How to log out", False),
    ],
)
def test_a_logout_link_is_told_from_a_page_about_logging_out(target, text, expected):
    assert is_logout(f"https://logout.test{target}", text) is expected


@pytest.mark.parametrize(
    ("login", "target", "expected"),
    [
        ("/login/?next=/a", "/login?next=%2Fb&expired=1", True),
        ("/index.php?do=login", "/index.php?id=start&do=login", True),
        ("/index.php?do=login", "/index.php?id=start", False),
        ("/", "/?next=/a", True),
        ("/", "/?p=3", False),
        ("/login", "/login/help", False),
    ],
)
def test_the_login_page_is_known_whatever_it_returns_to(login, target, expected):
    assert is_login_page(f"https://a.test{target}", [f"https://a.test{login}"]) is expected
