"""Tells the links that would end a session, by their URL or their text."""

import re
from urllib.parse import unquote

from longline.core.urls.resolve import target_of

_WORDS = (
    "logout logoff signout signoff endsession abmelden abmeldung ausloggen deconnexion déconnexion sedéconnecter "
    "cerrarsesion cerrarsesión desconectar uitloggen afmelden disconnetti esci sair terminarsessão wyloguj loggaut "
    "loggut logud odhlásit kijelentkezés kirjauduulos çıkışyap выйти вийти "
    "ログアウト サインアウト 退出登录 登出 로그아웃"
)
_WORD = f"(?:{'|'.join(_WORDS.split())})"
# A whole part of the URL, and no slug that holds the word among others: /how-to-log-out is a page.
_is_part = re.compile(rf"(?:do|user|account|auth|session|customer|member|wp)?{_WORD}(?:all|user|now|action)?").fullmatch
_is_text = re.compile(rf"{_WORD}|(?:log|sign)me(?:out|off)").fullmatch
_PARTS = re.compile(r"[/?&=;:.]")
_NO_LETTER = re.compile(r"[\W_]+")
_RETURN_ADDRESS = re.compile(r"=(?:https?)?(?:/|%2f|%3a|:)[^&]*", re.IGNORECASE)
_USER_NAME = re.compile(r"[(\[].*")


def is_logout(url: str, text: str | None = None) -> bool:
    parts = _PARTS.split(unquote(_RETURN_ADDRESS.sub("", target_of(url))).lower())
    return any(_is_part(_NO_LETTER.sub("", part)) for part in parts) or (text is not None and says_logout(text))


def says_logout(text: str) -> bool:
    return _is_text(_NO_LETTER.sub("", _USER_NAME.sub("", text.strip("([ ").lower()))) is not None
