"""Requisites: what a page needs to be shown. A batch that archives keeps them, and they are no documents."""

from longline.core.described_enum import DescribedEnum
from longline.core.urls.keys import key_hash, url_id

REQUISITE_STATE = "requisite"  # of their rows in `versions`
MOST_LEVELS = 12  # of imports, frames and redirects between a page and a requisite


class Role(DescribedEnum):
    """What a requisite is to its user. The values are stored."""

    # Where a limit cuts a page's list, those that come first here are kept.
    ROBOTS = "robots", "the robots.txt"
    STYLE = "style", "a style sheet"
    MODULE = "module", "a script module"
    SCRIPT = "script", "a script"
    FRAME = "frame", "a frame"
    MANIFEST = "manifest", "the manifest"
    MEDIA = "media", "a picture, font or other part"
    FILE = "file", "a linked file"


NESTING_ROLES = (Role.STYLE, Role.MODULE, Role.FRAME, Role.MANIFEST)  # these are read for requisites of their own
_ORDER = {role: place for place, role in enumerate(Role)}

Needs = dict[str, Role]  # by URL


def joined(*lists: Needs) -> Needs:
    """The most needed first. A URL that has two roles keeps the earlier."""
    pairs = sorted((pair for needs in lists for pair in needs.items()), key=lambda pair: _ORDER[pair[1]])
    needs: Needs = {}
    for url, role in pairs:
        needs.setdefault(url, role)
    return needs


def requisite_id(url: str) -> str:
    """Of this very spelling, as that is what a replay asks for. The same URL may be a page too, under its own id."""
    return url_id(url)[:16] + key_hash("requisite " + url)


def batch_as_user(batch: int) -> str:
    """Stands in for a page, for the requisites that a batch holds by itself."""
    return f"{batch:032x}"
