"""What the evidence on a wall comes to, whom to ask next, and when."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import takewhile

from longline.core.walls import Phase, Wall, WallKind

COLLAPSE = 3  # distinct pages with one answer; two may well have been merged
WITNESSES = 3  # sound answers in a row that clear a suspect
MOST_ASKED = 15  # witnesses between two probes
PROBE_PAGES = 2  # in a visit to a host that is left alone
NEVER_DOCUMENTS = (WallKind.LOGIN, WallKind.CHALLENGE)
BY_MAJORITY = (WallKind.MISSING, WallKind.SOFT_MISSING)
# Over a minute, so that a crawl does not wait for either.
CONFIRM_404_SECONDS = 120.0
_FIRST_PROBE_SECONDS = 90.0
_LONGEST_PROBE_SECONDS = 6 * 3600.0
_WHOLE_HOST = 8  # answers, with none sound among them


def stands(wall: Wall, documents: int) -> bool:
    """`documents` is how many the host has, or any number over twice the wall's size."""
    kind, lost, new = wall.likeness.kind, len(wall.documents), len(wall.paths)
    if kind is WallKind.HOLDING and (lost or not wall.host_answers):
        return lost > 0 or new >= 2 or documents == 0
    if needs_majority(wall):
        is_most = 2 * wall.size > documents and lost >= min(COLLAPSE, max(documents, 2))
        return is_most or wall.lead >= WITNESSES
    if kind is WallKind.HOLDING:  # the pages that it links to have answered
        return new >= 2
    if wall.phase is Phase.STANDING or kind is WallKind.CHALLENGE:
        return True
    if kind is WallKind.LOGIN:  # any site may link to its login page
        return lost >= 2 or new >= COLLAPSE or (wall.hides_seed and not lost)
    return (lost > 0 and lost + new >= COLLAPSE) or lost >= max(documents, 2)


def needs_majority(wall: Wall) -> bool:
    """Whole sections are rightly removed, and pages that are cut short may well have a phrase in common."""
    return wall.varied or wall.likeness.kind in BY_MAJORITY


def awaits_clearing(wall: Wall) -> bool:
    """A refusal destroys nothing, so there is nothing to clear."""
    return wall.phase is Phase.SUSPECTED and wall.pending and wall.likeness.kind is not WallKind.REFUSED


def shuts_host(wall: Wall, documents: int) -> bool:
    """Whether the host's other URLs are not worth asking for. A login may guard just those that came first."""
    if wall.phase is not Phase.STANDING or wall.host_answers or wall.size < _WHOLE_HOST:
        return False
    return documents > 0 or wall.likeness.kind is not WallKind.LOGIN


def next_probe(wall: Wall, now: datetime) -> datetime:
    seconds = (now - wall.began_at).total_seconds() / 2
    return now + timedelta(seconds=min(max(seconds, _FIRST_PROBE_SECONDS), _LONGEST_PROBE_SECONDS))


def choose_witnesses(wall: Wall, suspect: str, sample: Mapping[str, str], count: int) -> list[str]:
    """From a random sample of URLs by id: the suspect's neighbours, as a wall may hide one part, and the farthest."""
    if needs_majority(wall):
        return list(sample)[:count]
    nearest = sorted(sample, key=lambda page: (-_shared(suspect, sample[page]), -len(sample[page])))
    return nearest if len(nearest) <= count else [*nearest[: count - 1], nearest[-1]]


def _shared(one: str, other: str) -> int:
    """The length of their common start."""
    return len(list(takewhile(bool, map(str.__eq__, one, other))))
