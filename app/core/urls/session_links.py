"""Tells the links that would end a session, and those that would begin one, by their URL or their text."""

import re
from urllib.parse import unquote

from longline.core.urls.resolve import target_of

_LOGOUT = """
    logout logoff signout signoff logmeout signmeout endsession abmelden abmeldung ausloggen deconnexion déconnexion
    sedéconnecter cerrarsesion cerrarsesión desconectar uitloggen afmelden disconnetti esci sair terminarsessão wyloguj
    loggaut loggut logud odhlásit kijelentkezés kirjauduulos çıkışyap выйти вийти
    ログアウト サインアウト 退出登录 登出 로그아웃
"""
_LOGIN = """
    login logon signin anmelden einloggen connexion seconnecter iniciarsesión acceder inloggen aanmelden accedi entra
    entrar zaloguj zalogujsię loggain logginn logind přihlásit přihlášení bejelentkezés kirjaudusisään girişyap
    войти увійти ログイン サインイン 登录 登入 로그인
"""
_PARTS = re.compile(r"[/?&=;:.]")
_NO_LETTER = re.compile(r"[\W_]+")
_RETURN_ADDRESS = re.compile(r"=(?:https?)?(?:/|%2f|%3a|:)[^&]*", re.IGNORECASE)
_USER_NAME = re.compile(r"[(\[].*", re.DOTALL)


class _LinkWords:
    """A word must be all of the text or a whole part of the URL: /how-to-log-out is a page."""

    def __init__(self, words: str) -> None:
        self._words = frozenset(words.split())
        before, after = "do|user|account|auth|session|customer|member|wp", "all|user|now|action"
        self._is_part = re.compile(f"(?:{before})?(?:{'|'.join(words.split())})(?:{after})?").fullmatch

    def __call__(self, url: str, text: str | None = None) -> bool:
        if text and _NO_LETTER.sub("", _USER_NAME.sub("", text.strip().lstrip("([").lower())) in self._words:
            return True
        parts = _PARTS.split(unquote(_RETURN_ADDRESS.sub("", target_of(url))).lower())
        return any(self._is_part(_NO_LETTER.sub("", part)) for part in parts)


is_logout = _LinkWords(_LOGOUT)
is_login_link = _LinkWords(_LOGIN)
