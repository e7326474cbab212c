"""Walls: the one answer, such as a notice or a login form, that a host gives in place of many pages."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

SHORT_TEXT = 1500  # characters; a longer text is never taken for a wall by its looks alone


class WallKind(StrEnum):
    """The values are stored, and label metrics."""

    NOTICE = "notice"  # one page, or one kind of file, with nothing else to know it by
    REDIRECT = "redirect"
    MISSING = "missing"  # 404
    SOFT_MISSING = "soft_404"
    REFUSED = "refused"  # 401 or 403
    # These three are known by their looks.
    LOGIN = "login"
    CHALLENGE = "challenge"
    HOLDING = "holding"


class Phase(StrEnum):
    SUSPECTED = "suspected"
    STANDING = "standing"
    ACCEPTED = "accepted"  # by a user
    OUTLASTED = "outlasted"  # it stood for longer than `wall_patience`
    LIFTED = "lifted"  # never stored


class Gist(Struct, frozen=True, omit_defaults=True):
    """What a page says, as far as walls are known by it."""

    title: str | None
    text: str
    sign: WallKind | None = None
    asks: bool = False  # it is little but a form with one field to fill in


class Likeness(Struct, frozen=True, omit_defaults=True):
    """What the answers of one wall have in common."""

    kind: WallKind
    target: str | None = None  # where they redirect, or their media type
    marks: tuple[int, ...] | None = None  # a sample of the text that they show
    family: str | None = None  # where little is left of the page: the new title, or the folder that it redirects to


class Wall(Struct, kw_only=True):
    """Answers of one host that are alike, and the evidence on whether they are real."""

    id: str
    host: int
    likeness: Likeness
    description: str
    began_at: datetime
    last_at: datetime | None = None  # when it last answered
    phase: Phase = Phase.SUSPECTED
    ended_at: datetime | None = None  # when it was accepted or outlasted
    probe_at: datetime | None = None
    size: int = 0  # URLs held
    documents: list[str] = []  # a few of the distinct texts that it would replace
    paths: list[str] = []  # a few of the distinct paths that have no older copy
    varied: bool = False  # its answers are only of one family
    hides_seed: bool = False
    credible: bool = False  # it may be believed where the host has no other document to ask
    pending: bool = False  # some of its URLs are not cleared
    harmless: bool = False  # witnesses have shown that new URLs may well give this page
    host_answers: bool = False  # another page has been itself since it began
    sound_since: list[str] = []  # the pages that have been themselves since its latest answer
    awaited: list[str] = []  # witnesses
    asked: list[str] = []
    witnessed: bool = False  # its first witnesses have answered
    lead: int = 0  # witnesses that met it, less those that did not


class Hold(NamedTuple):
    """A URL whose last answer is held back."""

    wall: str
    cleared: bool = False  # the same answer will now be taken as real
    rounds: int = 0  # how often it has been cleared
