import pytest

from longline.content.html.page import ParseOptions, parse_page
from longline.core.http.headers import Headers
from longline.core.walls import Likeness, WallKind
from longline.pipeline.policies.walls.likeness import are_alike, marks_of, share_kept
from longline.testweb.prose import article

FORM = "<form method=post><label>Name <input name=u></label><input type=password name=p><button>OK</button></form>"
CAPTCHA = '<div class="h-captcha" data-sitekey="k"></div>'
MENU = f"<nav>{''.join(f'<a href=/{number}>Part {number}</a>' for number in range(12))}</nav>"


@pytest.mark.parametrize(
    ("markup", "sign"),
    [
        (f"<title>Tervetuloa</title>{MENU}{FORM}", "login"),
        (f"<title>Sign in</title>{MENU}<main><p>{article('terms', 120)}</p>{FORM}</main>", "login"),
        ("<title>Log in</title><form><input autocomplete=username><button>Next</button></form>", "login"),
        (f"<title>Hours</title><header>{FORM}</header><main><p>We open at nine.</p></main>", None),
        (f"<title>Hours</title><div hidden>{FORM}</div><p>We open at nine.</p>", None),
        (f"<title>About</title><div><p>{article('about', 60)}</p></div><div>{FORM}</div>", None),
        (f"<title>A login form</title><pre>&lt;input type=password></pre>{FORM}", None),
        (f"<title>Hmm</title>{MENU}<p>Reference 8f3a</p><form>{CAPTCHA}<button>Go</button></form>", "challenge"),
        ('<title>确认</title><form><img src="/captcha.png"><input name=code></form>', "challenge"),
        ("<title>Just a moment...</title><script>run()</script>", "challenge"),
        (f"<title>Contact</title><form><textarea name=message></textarea>{CAPTCHA}</form>", None),
        ('<title>Hours</title><script id=recaptcha-js src="/api.js"></script><p>We open at nine.</p>', None),
        (f"<title>CAPTCHA</title>{MENU}<h1 id=captcha>CAPTCHA</h1><p>A test that tells people from bots.</p>", None),
        ("<title>Shop</title><p>Briefly unavailable for scheduled maintenance. Check back in a minute.</p>", "holding"),
        ("<title>メンテナンス中</title><p>しばらくお待ちください。</p>", "holding"),
        ("<title>Bicycle maintenance</title><p>Oil the chain once a month.</p>", None),
        (f"<title>Down for maintenance</title><p>{article('report', 200)}</p>", None),
    ],
)
def test_a_wall_is_known_by_its_looks_only_where_it_is_all_of_the_page(markup, sign):
    assert parse_page(markup, "http://a.test/", Headers([]), ParseOptions()).content.sign == sign


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("We are updating our servers. Reference 7f3e-11", "We are updating our servers. Reference b2c0-98", True),
        ("Cannot show /a/b just now, do come again", "Cannot show /c?d=e just now, do come again", True),
        ("我们正在更新服务器，请稍后再试。编号12", "我们正在更新服务器，请稍后再试。编号97", True),
        ("", "", True),
        ("The red kettle has been sold.", "Our office has moved to the harbour.", False),
        (article("one", 300), article("other", 300), False),
    ],
)
def test_answers_are_alike_whatever_their_references(one, other, alike):
    assert are_alike(*(Likeness(WallKind.NOTICE, marks=marks_of(text)) for text in (one, other))) is alike


def test_the_share_of_a_text_that_is_kept():
    text = article("kept", 400)
    assert share_kept(text, f"{article('new', 900)} {text}") == 1
    assert share_kept(text, text[: len(text) // 3]) == pytest.approx(1 / 3, abs=0.1)
    assert share_kept(text, article("other", 400)) < 0.5
