"""Finds a login form in a page, and fills it in as a browser would."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlencode

import webencodings
from turbohtml import Element
from urllib3 import encode_multipart_formdata

from longline.content.html.charset import decode_html
from longline.content.html.tree import build_tree
from longline.core.urls.resolve import BadUrl, resolve
from longline.core.urls.session_links import is_logout

_TYPED_IN = ("text", "email", "password", "tel")
_CONTROLS = "input, select, textarea, button"


@dataclass(frozen=True, repr=False)
class LoginForm:
    action: str | None  # None if it is no http URL
    posts: bool
    multipart: bool
    charset: str
    values: list[tuple[str, str]]  # as the page has them, with the button that Enter would press
    names: frozenset[str]
    passwords: list[str]
    blanks: list[str]  # the fields that a person would type in

    def filled_in(self, given: Mapping[str, str]) -> tuple[str, bytes]:
        """The Content-Type and the body."""
        codec = webencodings.lookup("utf-8" if self.charset.startswith("utf-") else self.charset) or webencodings.UTF8
        pairs = [*(pair for pair in self.values if pair[0] not in given), *given.items()]
        if self.multipart:
            encoded = [(name, value.encode(codec.codec_info.name, "xmlcharrefreplace")) for name, value in pairs]
            body, content_type = encode_multipart_formdata(encoded)
            return content_type, body
        query = urlencode(pairs, encoding=codec.codec_info.name, errors="xmlcharrefreplace")
        return "application/x-www-form-urlencoded", query.encode()


class FormPage:
    def __init__(self, body: bytes, content_type: str | None, url: str) -> None:
        text, self._charset = decode_html(body, content_type, url)
        self._document = build_tree(text, [])
        self._document.remove("template")
        self._url = self._base = url
        if base := self._document.select_one("base[href]"):
            self._base = self._resolved(base.attr("href") or "") or url

    @property
    def title(self) -> str:
        title = self._document.select_one("title")
        return "" if title is None else " ".join(title.text.split())[:200]

    @property
    def offers_logout(self) -> bool:
        return any(is_logout(url, text) for url, text in self.links())

    def links(self) -> Iterator[tuple[str, str]]:
        """Each with its text. A form counts, as a logout is often a button."""
        for element in self._document.select("a[href], form[action]"):
            if url := self._resolved(element.attr("href") or element.attr("action") or ""):
                yield url, element.text[:100]

    def login_form(self, names: Collection[str]) -> LoginForm | None:
        """Of those with a password, that which has most of the names. A form to sign up with asks for more."""
        return min(self._forms(), key=lambda form: (-len(form.names & {*names}), len(form.blanks)), default=None)

    def _forms(self) -> Iterator[LoginForm]:
        by_id: dict[str, list[Element]] = {}
        for control in self._document.select("input[form], button[form]"):
            by_id.setdefault(control.attr("form") or "", []).append(control)
        for form in self._document.select("form"):
            controls = form.select(_CONTROLS)
            outside = [one for one in by_id.pop(form.attr("id") or "", []) if one.closest("form") is None]
            if not controls and form.parent is not None and form.closest("table") is not None:
                outside += form.closest("table").select(_CONTROLS)  # type: ignore[union-attr]
            if any(_type_of(control) == "password" for control in (*controls, *outside)):
                yield self._read(form, controls, outside)

    def _read(self, form: Element, controls: list[Element], outside: list[Element]) -> LoginForm:
        """`outside` are controls that belong to it by its id, or that the parser moved out of a form among rows."""
        usable = [control for control in (*controls, *outside) if control.attr("disabled") is None]
        button = next((control for control in usable if _type_of(control) in ("submit", "image")), None)
        values = form.form_data()
        values += [(_name_of(one), one.attr("value") or "") for one in outside if _type_of(one) == "hidden"]
        if button is not None and (name := _name_of(button)):
            clicked = _type_of(button) == "image"
            values += [(f"{name}.x", "0"), (f"{name}.y", "0")] if clicked else [(name, button.attr("value") or "")]

        def setting(name: str) -> str:
            return ((button is not None and button.attr(f"form{name}")) or form.attr(name) or "").strip()

        named = [control for control in usable if _name_of(control)]
        return LoginForm(
            action=self._resolved(setting("action")) if setting("action") else self._url,
            posts=setting("method").lower() == "post",
            multipart=setting("enctype").lower() == "multipart/form-data",
            charset=next(iter((form.attr("accept-charset") or "").lower().replace(",", " ").split()), self._charset),
            values=values,
            names=frozenset(map(_name_of, named)),
            passwords=[_name_of(one) for one in named if _type_of(one) == "password"],
            blanks=[_name_of(one) for one in named if _type_of(one) in _TYPED_IN and not one.attr("value")],
        )

    def _resolved(self, href: str) -> str | None:
        with suppress(BadUrl):
            return resolve(href, self._base, self._charset)
        return None


def _name_of(control: Element) -> str:
    return control.attr("name") or ""


def _type_of(control: Element) -> str:
    default = {"input": "text", "button": "submit"}.get(control.tag, control.tag)
    return (control.attr("type") or default).strip().lower()
