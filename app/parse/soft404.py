"""Recognises "not found" pages that were served with status 200.

A mistake here keeps a real page out of the export, so the page must be short, and its title, heading or opening
sentence must say that it is missing and nothing else. "How to fix 404 Not Found" says more.
"""

import re

from longline.parse.headline import title_parts

_LONGEST_PAGE = 1000  # bytes of main text
_LONGEST_ON_A_HINT = 300  # where only a bare "404" or the opening sentence tells
_LONGEST_STATEMENT = 150

_MISSING = "|".join(
    (
        r"(?:(?:the|this|that) )?(?:requested )?(?:web )?"
        r"(?:page|file|document|article|product|post|url|content|resource)"
        r"(?: (?:that )?you(?: a?re| were| have| ve)? (?:looking for|requested|trying to \w+))?"
        r" (?:(?:was |is )?not found|(?:can ?not|can t|could not|couldn t) be found|(?:does not|doesn t) exist"
        r"|no longer exists|is no longer available)(?: on this server)?",
        r"not found",
        r"we (?:can ?not|can t|could not|couldn t) (?:seem to )?find (?:the|this|that) page"
        r"(?: you(?: a?re| were)? (?:looking for|requested))?",
        r"(?:(?:die|diese) )?(?:(?:angeforderte|gesuchte|gewünschte) )?seite (?:wurde |konnte )?(?:leider )?"
        r"(?:nicht gefunden(?: werden)?|existiert nicht(?: mehr)?)|nicht gefunden",
        r"(?:(?:la|cette) )?page (?:demandée |que vous (?:re)?cherchez )?"
        r"(?:(?:est )?introuvable|non trouvée|inexistante|n existe (?:pas|plus))",
        r"(?:(?:la|esta|a) )?p[áa]gina (?:solicitada |que buscas? )?(?:n[oã]o? (?:foi )?encontrada|n[oã]o? existe)",
        r"no se (?:ha encontrado|encontró|encuentra) la página",
        r"(?:la )?pagina (?:richiesta )?(?:non (?:è stata )?trovata|non esiste|niet gevonden|nu a fost găsită)",
        r"nie znaleziono strony|strona nie (?:została znaleziona|istnieje)|stránka (?:nebyla |ne)nalezena",
        r"sidan (?:hittades inte|kunde inte hittas)|siden (?:blev ikke fundet|ble ikke funnet)",
        r"sivua ei löy(?:dy|tynyt)",
        r"sayfa bulunamadı|az oldal nem található|halaman tidak ditemukan|không tìm thấy trang|η σελίδα δεν? βρέθηκε",
        r"(?:запрашиваемая )?страница не (?:найдена|существует)|сторінк[ау] не знайден[ао]",
        r"(?:您?你?(?:访问|訪問|要找|请求)的)?(?:页面|网页|頁面|網頁)(?:不存在|未找到|没有找到|找不到了?)",
        r"(?:找不到|未找到)[该此]?(?:页面|网页|頁面|網頁)|(?:お探しの|指定された)?ページ[がは]見つかりません(?:でした)?",
        r"(?:요청하신 )?페이지를 찾을 수 없(?:습니다|음)|ไม่พบหน้า(?:นี้|เว็บ|ที่(?:คุณ)?ต้องการ)?",
        r"الصفحة غير موجودة|صفحه (?:پیدا|یافت) نشد|ה(?:דף|עמוד) לא נמצא|(?:पृष्ठ|पेज) नहीं मिला",
    )
)
_APOLOGY = (
    r"(?:404|410|http|error|erreur|errore?|erro|fehler|fout|błąd|hata|ошибка|错误|エラー|o+ps|who+ps|ups|uh oh"
    r"|(?:we a?re )?sorry|but|désolé|lo sentimos|извините|[很对]?抱歉|对不起)"
)
_STATEMENT = rf"(?:{_APOLOGY} ?){{0,5}}(?:{_MISSING})(?: ?{_APOLOGY}){{0,3}}"
_BARE_CODE = rf"(?:{_APOLOGY} ){{0,2}}404(?: {_APOLOGY}| page)?"
# A reference entry on the error, or a plea for help with it, has the same title as the error itself.
_EXPLANATION = (
    r"status[ -]?code(?!:? ?404)|response code|\brfc ?\d|状态码|ステータスコード"
    r"|(?:404|not found|error|code|status|fehler|erreur)\W? (?:\w+ ){0,3}"
    r"(?:indicates|means|bedeutet|signifie|significa|означает)\b"
    r"|\b404 (?:is|was) (?:an?|the) |(?:returned|raised|thrown|occurs|appears|404(?: error)?) (?:when|if)\b"
    r"|\b(?:200 ok|301 moved|400 bad|401 unauthorized|403 forbidden|500 internal)"
    r"|\bi(?: am|['’]m| keep)? (?:get|got|getting|tried|installed|upgraded)\b"
)
_PUNCTUATION = re.compile(r"[\s!-/:-@\[-`{-~¡«»\u2010-\u2027\u3001\u3002！，：（）]+")
_SENTENCE_END = re.compile(r"[.。\n]")


def is_not_found(title: str | None, heading: str | None, text: str) -> bool:
    """`text` is the main text without its bare links, of which an error page may offer many."""
    size = len(text[: _LONGEST_PAGE + 1].encode("utf-8", "replace"))
    if size > _LONGEST_PAGE or re.search(_EXPLANATION, text.lower()):
        return False
    parts = title_parts(title or "")
    if any(_says(_STATEMENT, name) for name in [*parts, heading or ""]):
        return True
    if size > _LONGEST_ON_A_HINT:
        return False
    if any(_says(_BARE_CODE, name) for name in [*parts[:1], heading or ""]):
        return True
    if any(_says(_STATEMENT, part.partition(": ")[2]) for part in parts):
        return True
    # The opening sentence counts only where the title is no more than a site's name.
    unnamed = sum(len(part.split()) for part in parts) <= 5 and len((heading or "").split()) <= 4
    return unnamed and any(_says(_STATEMENT, sentence) for sentence in _SENTENCE_END.split(text, 3)[:3])


def _plain(text: str) -> str:
    return _PUNCTUATION.sub(" ", text.lower()).strip()


def _says(pattern: str, text: str) -> bool:
    # Compiled at first use, by the cache of `re`: most pages are too long to get here.
    return len(text) <= _LONGEST_STATEMENT and re.fullmatch(pattern, _plain(text)) is not None
