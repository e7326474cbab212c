"""What a seed brings into its batch's scope: at once, and when its redirects show where it really lives."""

import re
from collections.abc import Sequence
from itertools import pairwise

from longline.core.batch import Hop
from longline.core.urls.domains import without_www
from longline.core.urls.keys import canonical
from longline.core.urls.resolve import host_of, target_of
from longline.pipeline.policies.link_rules import folder_key, path_of, scope_keys

_PERMANENT = (301, 308)
_TEMPORARY = (302, 303, 307)
_PAGE_FILE = r"\.(?:[sx]?html?|php\d?|aspx?|jspx?|cfm|cgi|do|action)"
_is_file = re.compile(rf"(?:{_PAGE_FILE}|\.(?:xml|rss|txt|md|pdf|gz))\Z", re.IGNORECASE).search
# The root, or a language's folder in it, with or without its index file.
_is_front_page = re.compile(
    rf"(?:/[a-z]{{2}}(?:[-_][a-z]{{2,4}})?)?(?:/(?:(?:index|default|home)(?:{_PAGE_FILE}|/)?)?)?", re.IGNORECASE
).fullmatch


def may_be_folder(url: str) -> bool:
    """Only its answer tells whether /docs is a page at the root or the folder /docs/."""
    path = path_of(url)
    return not (path.endswith("/") or _is_file(path))


def first_key(scope: str, url: str) -> str:
    """What a seed brings before it has answered: the narrower of its two readings."""
    return scope_keys(scope, url)[-1] if scope != "prefix" or may_be_folder(url) else folder_key(url)


def key_of_page(trail: Sequence[Hop]) -> str | None:
    """Under `prefix`, the folder of the page at which a seed's trail ends, unless the trail came out of a subfolder."""
    url = trail[-1].url
    return None if _leaves_subfolder(trail, folder_key(url)) else folder_key(url)


def key_of_redirect(scope: str, trail: Sequence[Hop], to: str) -> str | None:
    """What the last redirect of a seed's trail brings, if the batch is to follow it."""
    seed = trail[0].url
    if has_moved(scope, trail, to):
        return first_key(scope, to)
    is_own = scope == "prefix" and may_be_folder(seed) and folder_key(seed) in scope_keys(scope, to)
    return first_key(scope, to) if is_own else None


def has_moved(scope: str, trail: Sequence[Hop], to: str) -> bool:
    """Whether the seed now lives at `to` for good: on another site, or under `prefix` in another folder."""
    seed, last = trail[0].url, trail[-1]
    if any(hop.status in _TEMPORARY and not _is_same_page(hop.url, after.url) for hop, after in pairwise(trail)):
        return False
    if site_of(to) != site_of(last.url):
        is_own_place = _is_front_page(_place(to)) or _place(to) in (_place(seed), _place(last.url))
        return last.status in _PERMANENT and bool(is_own_place)
    if scope != "prefix" or last.status in _TEMPORARY or site_of(to) != site_of(seed):
        return False
    # A section that was removed leads to the page above it.
    return folder_key(seed) not in scope_keys(scope, to) and not _leaves_subfolder(trail, first_key(scope, to))


def _leaves_subfolder(trail: Sequence[Hop], key: str) -> bool:
    folder = key[key.index("/") :]
    passed = (path_of(hop.url).rpartition("/")[0] + "/" for hop in trail)
    return any(other != folder and other.startswith(folder) for other in passed)


def _is_same_page(url: str, other: str) -> bool:
    """But for its scheme, port, www. and final slash."""
    return (site_of(url), _place(url)) == (site_of(other), _place(other))


def site_of(url: str) -> str:
    return without_www(host_of(url))


def _place(url: str) -> str:
    return target_of(canonical(url)).removesuffix("/")
