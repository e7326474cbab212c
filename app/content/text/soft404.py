"""Recognises "not found" pages that were served with status 200.

A mistake here keeps a real page out of the export, so the page must be short, and its title, heading or opening
sentence must say that it is missing and nothing else. "How to fix 404 Not Found" says more. The rest of its text must
be what error pages say, in their words, and not a description or instructions.
"""

import re

from longline.content.text.headline import title_parts

LONGEST_ERROR_PAGE = 1000  # bytes of main text
_LONGEST_ON_A_HINT = 300  # where only a bare "404", a missing file or the opening sentence tells
_LONGEST_REMARK = 80  # bytes of other text, such as a joke, on a page that plainly calls itself missing
_LONGEST_UNDER_STATUS = 25  # the same under "404 Not Found", which a reference's entry is called too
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
    r"(?:404|410|http|error|erreur|errore?|erro|fehler|fout|błąd|hata|ошибка|错误|エラー|o+ps|who+ps|ups|uh oh|our bad"
    r"|(?:we a?re )?sorry|but|désolé|lo sentimos|извините|[很对]?抱歉|对不起)"
)
_STATEMENT = rf"(?:{_APOLOGY} ?){{0,5}}(?:{_MISSING})(?: ?{_APOLOGY}){{0,3}}"
_ONLY_APOLOGY = rf"(?:{_APOLOGY} ?){{1,5}}"
_BARE_CODE = rf"(?:{_APOLOGY} ){{0,2}}404(?: {_APOLOGY}| page)?"
# A reference entry on the error, or a plea for help with it, has the same title as the error itself.
_EXPLANATION = (
    r"status[ -]?code(?!:? ?404)|response code|\brfc ?\d|状态码|ステータスコード"
    r"|(?:404|not found|error|code|status|fehler|erreur)\W? (?:\w+ ){0,3}"
    r"(?:indicates|means|bedeutet|signifie|significa|означает)\b"
    r"|\b404 (?:is|was) (?:an?|the) |(?:returned|raised|thrown|occurs|appears|404(?: error)?) (?:when|if)\b"
    r"|\b(?:200 ok|301 moved|400 bad|401 unauthorized|403 forbidden|500 internal)"
    r"|\bto (?:fix|resolve|solve|reproduce)\b|\b(?:message|error) is (?:shown|displayed)\b"
    r"|\bi(?: am|['’]m| keep)? (?:get|got|getting|tried|installed|upgraded)\b"
)
# Words of an API's reference, in any language. An error page may print a request's id, but does not speak of ids.
_OF_AN_API = (
    r"\b(?:api|sdk|endpoints?|tokens?|parameters?|headers?|json|credentials|identifiers?|ids|keys?)\b"
    r"|\bid\b(?!\W*\w*\d)"
)
# What error pages go on to say: that something is missing, why it may be, and where to go instead.
_ADVICE = "|".join(
    (
        r"not (?:be )?found|nothing (?:was |to see )?(?:here|found)|(?:not|n t|unable to) (?:seem to )?(?:find|locate)",
        r"(?:not|n t|longer) exists?|looking for",
        r"(?:page|it) (?:\w+ ){0,4}(?:moved|removed|deleted|renamed|unavailable)",
        r"(?:go|head|get|back|return|take me|visit)(?: \w+){0,3} (?:back|home)|home ?page|(?:main|front|previous) page",
        r"(?:try|use|using)(?: \w+){0,2} (?:search\w*|again|these|menu|navigation)|links? below|these links",
        r"(?:link|url|address)(?: \w+){0,4} (?:old|outdated|broken|wrong|incorrect|correct)|typed|spelling",
        r"check the (?:url|address|link)|contact (?:us|the)|let us know|that (?:is|s) (?:an error|all we know)",
        r"went wrong|what can you do|help is near|^(?:search|home|nginx.{0,20})$|server at \S+.* port \d|errordocument",
        r"startseite|suchfunktion|nicht (?:gefunden|finden|mehr)|verschoben|accueil|n existe|introuvable|déplacée",
        r"inicio|página (?:principal|inicial)|n[oã]o? existe|non esiste|startpagina|startsid|stron\w+ główn|ana ?sayfa",
        r"главн|головн|не существует|удалена|首页|首頁|不存在|删除|トップページ|削除|홈으로|หน้าแรก|หน้าหลัก|الرئيسية",
    )
)
# A sentence may have such a phrase and yet be about something: "The invoice does not exist, or is another account's."
_PLAIN_WORDS = """
    about above additionally address again already also another anymore anything anywhere apologies apologise apologize
    appear archive around article attempt available back been before behind being believe below best blog bookmark
    broken browse browser button came cannot category change check click come contact content continue correct could
    couldn current delete didn direct directory document does doesn double down else elsewhere encounter enter error
    errordocument exist expire explore fear feel file find fine follow found free from front getting gone guess handle
    happen have head help here home homepage inconvenience incorrect index instead issue just know later latest like
    link list locate location long look lost made main make manual match maybe mean menu might misspell mistake mistype
    more most move must name navigate navigation near need never nginx nothing oops other outdated over owner page
    perhaps persist please popular port possible post previous probably problem product reach reason recent refer
    remove rename report request resource return search searching seem server should site sitemap some something
    somewhere sorry spell start still such support sure take team temporarily than thank that their them then there
    these they thing think this those through time tried trying type unable unavailable unfortunate using visit want
    webmaster website went were what when where which while whoops will with would wrong your
"""
_PLAIN_STEMS = frozenset(word[:5] for word in _PLAIN_WORDS.split())
_ENGLISH = r"\b(?:the|this|that|you|your|not|is|or|it|we|to)\b"
_ADDRESS = re.compile(r"\S*[/@]\S*|\S+\.\w\S*|server at .*")
# A file, a product or a bare "not found" is as likely to be what a real page is about.
_OF_A_PAGE = (
    r"p[aá]g[ei]|\burl\b|seite|stron|strán|sid[ae]n|sivu|sayfa|oldal|halaman|trang|σελίδα|страниц|сторінк"
    r"|[页頁]|ページ|페이지|หน้า|صفح|דף|עמוד|पृष्ठ|पेज"
)
_PUNCTUATION = re.compile(r"[\s!\"$-/:-@\[-`{-~¡«»\u2010-\u2027\u3001\u3002！，：（）]+")  # "#404" is a number
_SENTENCE_END = re.compile(r"[.!?…]+(?:\s|$)|[。！？\n]")


def is_not_found(title: str | None, heading: str | None, text: str) -> bool:
    """`text` is the main text without its bare links, of which an error page may offer many."""
    size = len(text[: LONGEST_ERROR_PAGE + 1].encode("utf-8", "replace"))
    if size > LONGEST_ERROR_PAGE or re.search(_EXPLANATION, text.lower()):
        return False
    parts = title_parts(title or "")
    names = [*parts, heading or ""]
    lines = "\n".join(line for line in text.split("\n") if line not in names)
    sentences = [sentence for sentence in _SENTENCE_END.split(lines) if _plain(sentence)]
    if re.search(_OF_AN_API, _ADDRESS.sub("", "\n".join(sentences).lower())):
        return False
    stated = [name for name in names if _says(_STATEMENT, name)]
    # The opening counts only where the title is no more than a site's name.
    unnamed = sum(len(part.split()) for part in parts) <= 5 and len((heading or "").split()) <= 4
    opening = unnamed and any(_says_the_page_is_missing(one) or _is_status(one) for one in sentences[:3])
    if any(map(_says_the_page_is_missing, stated)) or (opening and _says(_ONLY_APOLOGY, heading or "")):
        return _own_size(sentences) <= _LONGEST_REMARK
    if any(map(_is_status, stated)):
        return _own_size(sentences) + len("".join(_subjects(sentences, parts))) <= _LONGEST_UNDER_STATUS
    hinted = (
        stated
        or opening
        or any(_says(_BARE_CODE, name) for name in [*parts[:1], heading or ""])
        or any(_says(_STATEMENT, part.partition(": ")[2]) for part in parts)
    )
    return (
        bool(hinted)
        and size <= _LONGEST_ON_A_HINT
        and not _own_size(sentences)
        and len(_subjects(sentences, parts)) < 2
    )


def _says_the_page_is_missing(sentence: str) -> bool:
    clauses = (sentence, sentence.rpartition(",")[0])
    return any(_says(_STATEMENT, clause) and re.search(_OF_A_PAGE, clause.lower()) for clause in clauses)


def _is_status(name: str) -> bool:
    return _says(_STATEMENT, name) and "404" in name


def _own_size(sentences: list[str]) -> int:
    """The bytes of the sentences that an error page would not have."""
    own = (sentence for sentence in sentences if not re.search(_ADVICE, _plain(sentence)))
    own = (sentence for sentence in own if not _says(_STATEMENT, sentence) and not _says(_ONLY_APOLOGY, sentence))
    return sum(len(sentence.encode("utf-8", "replace")) for sentence in own)


def _subjects(sentences: list[str], title: list[str]) -> set[str]:
    """The words that error pages do not use, in the English sentences that sound like theirs."""
    advice = (one.lower() for one in sentences if re.search(_ADVICE, _plain(one)) and re.search(_ENGLISH, one.lower()))
    words = set(re.findall(r"[a-z]{4,}", _ADDRESS.sub("", "\n".join(advice)))) - set(_plain(" ".join(title)).split())
    return {word for word in words if not {word[:5], re.sub(r"(?:s|ed|d|ing|er)$", "", word)[:5]} & _PLAIN_STEMS}


def _plain(text: str) -> str:
    return _PUNCTUATION.sub(" ", text.lower()).strip()


def _says(pattern: str, text: str) -> bool:
    # Compiled at first use, by the cache of `re`: most pages are too long to get here.
    return len(text) <= _LONGEST_STATEMENT and re.fullmatch(pattern, _plain(text)) is not None
