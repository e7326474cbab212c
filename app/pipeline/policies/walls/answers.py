"""What one answer shows: that its page is itself, that it may be a wall, or nothing."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from longline.core.parse_results import PageResult
from longline.core.plain_text import one_line
from longline.core.reasons import Reason
from longline.core.settings.recipe import read_recipe
from longline.core.states import State
from longline.core.visit import VisitUrl
from longline.core.walls import SHORT_TEXT, Gist, Likeness, WallKind
from longline.pipeline.policies.walls.likeness import marks_of, share_kept, wording

_KEPT = 0.5  # of its text, with which a page is still itself
_NEARLY_AS_LONG = 0.75
_NEARLY_ALL_LOST = 0.2  # of its length
_A_TENTH = 0.1
_A_NOTICE = 300  # characters, of most
_SHORTEST_NOTICE = 20  # bytes of wording
PERMANENT = (301, 308)
_is_login_url = re.compile(
    r"(?<![a-z])(?:log[-_]?[io]n|sign[-_]?(?:in|on)|sso|saml2?|o?auth(?:orize)?)(?![a-z])"
).search
_SIGNS = {
    WallKind.LOGIN: "a login is wanted",
    WallKind.CHALLENGE: "a challenge meant for people, which Longline does not answer",
    WallKind.HOLDING: "a holding page",
}


class Doubt(IntEnum):
    """How much it takes to believe an answer that no other is like."""

    NONE = 0  # a new text with the old length and links
    SLIGHT = 1  # another page of the visit is itself
    SOME = 2  # a later page of the visit is itself
    GRAVE = 3  # witnesses


class Copy(NamedTuple):
    """The stored document."""

    title: str | None
    text: str | None  # None if it cannot be read here
    links: int
    media_type: str | None
    recipe: str | None


class Landing(NamedTuple):
    """Where a redirect ends."""

    url: str
    gist: Gist | None = None  # if the page there is known
    failed: bool = False


@dataclass(frozen=True, slots=True)
class Suspicion:
    likeness: Likeness
    description: str
    doubt: Doubt = Doubt.GRAVE
    credible: bool = False  # where the host has no other document to ask
    company: int = 1  # a new URL's answer says nothing until so many paths have given it
    repeats: bytes | None = None  # the same for answers that make such company

    @property
    def may_begin_a_wall(self) -> bool:
        return self.company == 1 or self.repeats is not None


@dataclass(frozen=True, slots=True)
class Answer:
    """With no suspicion and not `sound`, it is a failure or the like, and no evidence."""

    target: VisitUrl
    suspicion: Suspicion | None = None
    sound: bool = False
    replaces: str | None = None  # names the text of the stored document, if there is one
    failed: bool = False
    at: datetime | None = None


def suspect_change(new: PageResult, gist: Gist | None, old: Copy, is_copy: bool) -> Suspicion | None:
    """For a document that has not redirected. `is_copy` if the new text is that of another page."""
    if new.status == 404:
        return Suspicion(Likeness(WallKind.MISSING), "HTTP 404", credible=True)
    if gist and gist.sign and new.state is State.FAILED:
        return _signed(gist.sign, gist)
    if new.status in (401, 403):
        return Suspicion(Likeness(WallKind.REFUSED), f"HTTP {new.status}: a login may be wanted")
    if new.reason is Reason.NOT_HTML:
        is_message = new.detail in ("text/plain", "application/json")
        return Suspicion(
            Likeness(WallKind.NOTICE, new.detail), f"an answer of type {new.detail}", credible=not is_message
        )
    if gist is None or new.state is State.FAILED:
        return None
    if new.reason is Reason.SOFT_404:
        return Suspicion(Likeness(WallKind.SOFT_MISSING), 'a "not found" page', credible=True)
    same_type = old.media_type == (new.extracted.media_type if new.extracted else None)
    if (same_type and old.media_type) or (same_type and _keeps(old, gist)):
        return None
    if gist.sign:
        return _signed(gist.sign, gist, old.title)
    # Under a new site rule, the lengths say nothing.
    read_anew = new.extracted is not None and read_recipe(new.extracted.recipe).has_other_choices(old.recipe)
    is_as_long = _is_as_long(gist, old, _KEPT) or (read_anew and gist.title == old.title)
    doubt = Doubt.NONE if read_anew and is_as_long and not is_copy else _doubt(new, gist, old, is_copy)
    what = "a stub that says noindex" if new.reason is Reason.NOINDEX else "one page"
    family = None if is_as_long else _family(gist, old.title)
    likeness = Likeness(WallKind.NOTICE, marks=marks_of(gist.text, old.title), family=family)
    is_a_page = is_as_long or (len(gist.text) > _A_NOTICE and _is_as_long(gist, old, _NEARLY_ALL_LOST))
    return Suspicion(likeness, _named(what, gist), doubt, same_type and is_a_page)


def _doubt(new: PageResult, gist: Gist, old: Copy, is_copy: bool) -> Doubt:
    """Of a page with a new text."""
    links, is_brief = len(new.outlinks.links) + len(new.outlinks.nofollow), len(gist.text) <= _A_NOTICE
    if old.links > 2 * links + 1 or new.reason is Reason.NOINDEX or (is_brief and not _is_as_long(gist, old, _KEPT)):
        return Doubt.GRAVE
    if is_copy:
        return Doubt.SOME
    if not is_brief and _is_as_long(gist, old, _NEARLY_AS_LONG):
        return Doubt.NONE
    return Doubt.SLIGHT if _is_as_long(gist, old, _A_TENTH) else Doubt.SOME


def suspect_move(new: PageResult, landing: Landing, old: Copy) -> Suspicion | None:
    """For a document that now redirects."""
    gist, permanent = landing.gist, new.status in PERMANENT
    if gist and old.text and _keeps(old, gist):
        return None
    if signed := _signed_landing(new, landing):
        return signed
    if gist is None and not landing.failed and _keeps_its_name(new.target.url, landing.url):
        return None
    leads_to_a_page = gist is not None and _is_as_long(gist, old, _KEPT)
    credible = leads_to_a_page or (permanent and gist is None and not landing.failed)
    doubt = Doubt.SOME if credible and permanent else Doubt.GRAVE
    likeness = _redirect(new, landing)
    if not credible:
        url = urlsplit(landing.url)
        family = _family(gist, old.title) if gist else "/".join([url.netloc, *url.path.split("/")[1:-1][:1]])
        likeness = replace(likeness, family=family)
    return Suspicion(likeness, f"a redirect to {_place(landing.url)}", doubt, credible)


def suspect_first(new: PageResult, gist: Gist | None, landing: Landing | None) -> Suspicion | None:
    """For a URL with no older copy."""
    if landing:
        if signed := _signed_landing(new, landing):
            return signed
        is_stub = landing.failed or (landing.gist is not None and _may_be_notice(landing.gist, _A_NOTICE))
        repeats = _place(landing.url).encode() if is_stub and new.status not in PERMANENT else None
        description = f"a redirect to {_place(landing.url)}"
        return Suspicion(_redirect(new, landing), description, company=2, repeats=repeats)
    if new.status == 404:
        return Suspicion(Likeness(WallKind.MISSING), "HTTP 404", company=2)
    if gist is None:
        return None
    if gist.sign:
        return _signed(gist.sign, gist)
    longest = SHORT_TEXT if new.target.depth else _A_NOTICE
    repeats = f"{gist.title}\n".encode() + wording(gist.text) if _may_be_notice(gist, longest) else None
    if gist.asks and len(gist.text) <= _A_NOTICE:  # a challenge that nothing but its form gives away
        return Suspicion(Likeness(WallKind.CHALLENGE), _SIGNS[WallKind.CHALLENGE], company=3, repeats=repeats)
    likeness = Likeness(WallKind.NOTICE, marks=marks_of(gist.text))
    return Suspicion(
        likeness,
        _named("one page", gist),
        credible=True,
        company=2 if len(gist.text) <= _A_NOTICE else 3,
        repeats=repeats,
    )


def _keeps(old: Copy, new: Gist) -> bool:
    if old.text is None:
        return False
    return share_kept(old.text, new.text) >= _KEPT and not (new.sign and len(wording(old.text)) < _SHORTEST_NOTICE)


def _is_as_long(new: Gist, old: Copy, share: float) -> bool:
    return len(new.text) >= min(2 * SHORT_TEXT, share * (SHORT_TEXT if old.text is None else len(old.text)))


def _may_be_notice(gist: Gist, longest: int) -> bool:
    return len(gist.text) <= longest and len(wording(gist.text)) >= _SHORTEST_NOTICE


def _family(gist: Gist, own_title: str | None) -> str:
    return gist.title if gist.title and gist.title != own_title else ""


def _signed(sign: WallKind, gist: Gist, own_title: str | None = None) -> Suspicion:
    if sign is WallKind.HOLDING:
        return Suspicion(
            Likeness(sign, None, marks_of(gist.text, own_title), _family(gist, own_title)), _named(_SIGNS[sign], gist)
        )
    return Suspicion(Likeness(sign), _SIGNS[sign])


def _signed_landing(new: PageResult, landing: Landing) -> Suspicion | None:
    """A login page on another host, or one that robots.txt forbids, is known only by its URL."""
    if landing.gist:
        sign = landing.gist.sign
    else:
        asks = _is_login_url(_place(landing.url).lower()) and not _is_login_url(_place(new.target.url).lower())
        sign = WallKind.LOGIN if asks and new.status not in PERMANENT else None
    if sign is None:
        return None
    likeness = _redirect(new, landing, sign) if sign is WallKind.HOLDING else Likeness(sign)
    return Suspicion(likeness, f"{_SIGNS[sign]}, at {_place(landing.url)}")


def _redirect(new: PageResult, landing: Landing, kind: WallKind = WallKind.REDIRECT) -> Likeness:
    """A wall's query tells where to come back to. That of a permanent move may name the page."""
    query, path = unquote(urlsplit(landing.url).query), unquote(urlsplit(new.target.url).path)
    names_the_page = new.status in PERMANENT and path not in query
    marks = marks_of(landing.gist.text) if landing.gist else None
    return Likeness(kind, landing.url if names_the_page else _place(landing.url), marks)


def _keeps_its_name(source: str, target: str) -> bool:
    """As in a move to another scheme, host or folder, which keeps pages distinct."""
    old, new = urlsplit(source), urlsplit(target)
    old_path, new_path = (re.sub(r"(?:/index)?\.\w+$", "", url.path).rstrip("/") for url in (old, new))
    return old.query == new.query and old_path.rpartition("/")[2] == new_path.rpartition("/")[2] != ""


def _place(url: str) -> str:
    return one_line(re.split(r"[?;#]", url, maxsplit=1)[0], 200)


def _named(what: str, gist: Gist) -> str:
    name = one_line(gist.text or gist.title or "", 60)
    return f'{what}: "{name}"' if name else f"{what} without text"
