"""Knows a login form, a challenge and a holding page by their looks. Only short pages are asked about."""

import re
from collections.abc import Iterator

from turbohtml import Document, Element

from longline.content.text.element_roles import is_hidden
from longline.core.http.headers import Headers
from longline.core.walls import WallKind

_BESIDE_A_FORM = 200  # characters that a page may say besides its form, if its title does not give it away
_NOTICE = 600
_FEW_LINKS = 8
_FRAME = "header, nav, aside, footer, dialog, [role=dialog], [role=banner], [role=complementary], [class*=modal]"
_CAPTCHA = """
    [class*=captcha i], [id*=captcha i], [name*=captcha i], img[src*=captcha i], iframe[src*=captcha i],
    form[action*=captcha i], [data-sitekey], .cf-turnstile, form[id*=challenge i], form[action*=challenge i],
    script[id*=challenge i], #challenge-error-text, #challenge-running
"""
_WRITES_A_MESSAGE = "textarea:not([name*=captcha i]), input[type=email], input[name*=mail i]"

_has_captcha_tag = re.compile(
    rb"<(?:form|div|iframe|img|input)\b[^<>]{0,300}(?:captcha|turnstile|challenge-)", re.IGNORECASE
).search
_says_login = re.compile(
    r"\b(?:log|sign)[ -]?(?:in|on)\b|anmeld|einloggen|connexion|connecter|iniciar sesi|inicio de sesi|\baccedi\b"
    r"|\bentrar\b|inloggen|aanmelden|logga in|logg inn|log ind|kirjaudu|zaloguj|logowanie|přihl|bejelentkez|giriş"
    r"|вход|войти|увійти|ログイン|登录|登入|로그인|تسجيل الدخول",
    re.IGNORECASE,
).search
_says_challenge = re.compile(
    r"^just a moment\W*$|attention required! \||checking (?:your browser|if the site connection)"
    r"|(?:verify|verifying|confirm|prove|sure) (?:that )?you(?:['’]re| are) (?:a )?(?:human|not a (?:ro)?bot)"
    r"|\b(?:solve|complete|enter|type) (?:the |this )?captcha\b"
    r"|are you a (?:human|robot)\?|enable javascript and cookies to continue",
    re.IGNORECASE,
).search
_says_holding = re.compile(
    r"(?:(?:down|closed|offline|unavailable) for|under(?:going)?|performing) (?:\w+ ){0,2}maintenance"
    r"|maintenance (?:mode|in progress)|^(?:scheduled |planned |site )?maintenance\W*$"
    r"|back (?:online |up )?(?:soon|shortly)|be right back|temporarily (?:unavailable|down|offline)"
    r"|service unavailable|bad gateway|error establishing a database connection|account (?:has been )?suspended"
    r"|wartungsarbeiten|wartungsmodus|wegen wartung|bald wieder (?:da|für|erreichbar)|vorübergehend nicht"
    r"|en (?:cours de )?maintenance|maintenance en cours|temporairement indisponible|bientôt de retour"
    r"|en mantenimiento|volve(?:re)?mos pronto|em manutenção|in manutenzione|in onderhoud|wegens onderhoud"
    r"|tijdelijk niet beschikbaar|underhåll pågår|för underhåll|vedlikehold pågår|under vedligeholdelse|huoltokatko"
    r"|przerwa techniczna|prace (?:techniczne|konserwacyjne)|probíhá údržba|karbantartás (?:alatt|miatt)|bakımda"
    r"|технически[ехм] (?:работ|обслуживан)|техническом обслуживании|временно недоступен|технічні роботи"
    r"|υπό συντήρηση|sedang dalam pemeliharaan|đang bảo trì|ปิดปรับปรุง|تحت الصيانة|メンテナンス(?:中|を(?:行|実施))"
    r"|维护中|維護中|正在维护|正在維護|系统维护|系統維護|점검 ?중",
    re.IGNORECASE | re.MULTILINE,
).search


def sign_of(document: Document, title: str | None, heading: str | None, text: str) -> WallKind | None:
    """A page that shows code may well be about such pages."""
    names = "\n".join(filter(None, (title, heading)))
    if document.select_one("pre") is not None:
        return None
    for field in _own(document, "input[type=password i], input[autocomplete=username]"):
        if _says_login(names) or (field.attr("type") == "password" and _beside(field, text) <= _BESIDE_A_FORM / 2):
            return WallKind.LOGIN
    if len(text) > _NOTICE:
        return None
    if not any(True for _ in _own(document, _WRITES_A_MESSAGE)) and _challenges(document, title or "", text):
        return WallKind.CHALLENGE
    return WallKind.HOLDING if _says_holding(f"{names}\n{text}") else None


def asks_for_an_answer(document: Document, text: str) -> bool:
    fields = list(_own(document, "form input:is(:not([type]), [type=text], [type=number], [type=checkbox])"))
    form = fields[0].closest("form") if len(fields) == 1 and _beside(fields[0], text) <= _BESIDE_A_FORM else None
    if form is None or any(True for _ in _own(document, _WRITES_A_MESSAGE)):
        return False
    return form.matches("[method=post i]") or form.select_one("img") is not None


def refuses_with_challenge(headers: Headers, body: bytes) -> bool:
    """For a 403, which is not parsed."""
    return headers.get("cf-mitigated") == "challenge" or _has_captcha_tag(body) is not None


def _challenges(document: Document, title: str, text: str) -> bool:
    """Many a site has a CAPTCHA's script or badge on every page, so one counts only in a form or on a bare page."""
    bare = len(document.select("a[href]")) < _FEW_LINKS
    for widget in _own(document, _CAPTCHA):
        in_form = widget.closest("form") is not None
        if (in_form and _beside(widget, text) <= _BESIDE_A_FORM) or (bare and widget.tag not in ("a", "link", "style")):
            return widget.tag != "script" or "challenge" in (widget.attr("id") or "").lower()
    is_active = document.select_one("form, script, noscript") is not None
    return bare and is_active and bool(_says_challenge(title) or _says_challenge(text))


def _own(document: Document, selector: str) -> Iterator[Element]:
    """Those that belong to the page itself, and are not the template's."""
    for element in document.select(selector)[:20]:
        around = (outer for outer in element.ancestors if isinstance(outer, Element) and outer.tag != "body")
        if element.closest(_FRAME) is None and not any(map(is_hidden, around)):
            yield element


def _beside(field: Element, text: str) -> int:
    form = field.closest("form")
    within = " ".join(form.text.split()) if form is not None else ""
    return sum(len(line) for line in text.splitlines() if line not in within or len(line) > _BESIDE_A_FORM)
