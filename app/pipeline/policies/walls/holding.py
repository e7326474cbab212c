"""Goes through a visit's answers in order: which are held back, and what the others say of the host's walls."""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import product
from urllib.parse import urlsplit

from longline.core.urls.keys import host_id_of, key_hash
from longline.core.walls import Hold, Phase, Wall, WallKind
from longline.pipeline.policies.walls.answers import Answer, Doubt, Suspicion
from longline.pipeline.policies.walls.likeness import are_akin, are_alike
from longline.pipeline.policies.walls.verdicts import COLLAPSE, NEVER_DOCUMENTS, WITNESSES

_MOST_ROUNDS = 2  # a page that has another text at every request must get through at last
_ENDED = (Phase.ACCEPTED, Phase.OUTLASTED)


@dataclass(slots=True)
class Holding:
    """What one visit to one host changes."""

    walls: dict[str, Wall]
    held: dict[str, Hold] = field(default_factory=dict)
    released: list[str] = field(default_factory=list)
    believed: set[str] = field(default_factory=set)  # suspects that are taken as real
    overruled: set[str] = field(default_factory=set)  # those of them that were a wall
    barred: set[str] = field(default_factory=set)  # held answers that still end their document


def hold_answers(
    answers: Sequence[Answer], walls: dict[str, Wall], holds: Mapping[str, Hold], alone: bool, now: datetime
) -> Holding:
    """`alone` if the host has one document. The walls are changed in place."""
    holding, company = Holding(walls), _in_company(answers)
    suspects = {one.target.id: one.suspicion for one in answers if one.suspicion and _counts(one, company, walls)}
    unique = [one.target.id for one in answers if one.replaces and _is_unique(one, suspects)]
    for place, answer in enumerate(answers):
        page, hold = answer.target.id, holds.get(answer.target.id)
        own, suspicion = walls.get(hold.wall) if hold else None, suspects.get(page)
        wall = _wall_like(answer, suspicion, own, walls) if suspicion else None
        if own and wall is not own and not answer.failed:
            own.size -= 1
            holding.released.append(page)
        distinct = page in unique and wall is None
        if suspicion and (
            (wall and _is_believed(answer, wall, hold if wall is own else None))
            or (not (wall and wall.phase is Phase.STANDING) and hold and hold.cleared and hold.rounds >= _MOST_ROUNDS)
            or (distinct and _is_borne_out(suspicion, answers, place, unique, alone))
        ):
            _believe(holding, answer, suspicion, wall, was_held=bool(wall and wall is own))
        elif suspicion:
            wall = wall or _new_wall(answer, suspicion, walls, now)
            _join(wall, answer, is_new=wall is not own)
            wall.varied |= wall.phase is Phase.SUSPECTED and not are_alike(wall.likeness, suspicion.likeness)
            holding.held[page] = Hold(wall.id, rounds=hold.rounds if hold else 0)
        is_back = not answer.failed and page not in holding.held and wall is not own
        if own and is_back and (own.phase is Phase.STANDING or (own.ended_at and answer.sound)):
            own.phase = Phase.LIFTED
        _bear_witness(answer, walls, wall, sound=distinct or (answer.sound and suspicion is None))
    return holding


def _in_company(answers: Sequence[Answer]) -> set[bytes]:
    """The short pages, and the targets of redirects, that new URLs with several paths gave."""
    paths = defaultdict(set)
    for one in answers:
        if one.suspicion and one.suspicion.repeats:
            paths[one.suspicion.repeats, one.suspicion.company].add(_path_of(one))
    return {repeats for (repeats, company), own in paths.items() if len(own) >= company}


def _counts(answer: Answer, company: set[bytes], walls: Mapping[str, Wall]) -> bool:
    assert answer.suspicion
    if answer.suspicion.company == 1 or answer.suspicion.repeats in company:
        return True
    open_walls = (
        wall for wall in walls.values() if wall.phase is Phase.STANDING or (wall.pending and answer.suspicion.repeats)
    )
    return any(are_alike(wall.likeness, answer.suspicion.likeness) for wall in open_walls)


def _is_unique(answer: Answer, suspects: Mapping[str, Suspicion]) -> bool:
    """Whether it is a page or a target of its own, so that the host still tells its URLs apart."""
    if (own := suspects.get(answer.target.id)) is None or own.likeness.kind not in (WallKind.NOTICE, WallKind.REDIRECT):
        return False
    others = (other.likeness for other in suspects.values() if other is not own)
    return not any(are_alike(own.likeness, other) or are_akin(own.likeness, other) for other in others)


def _wall_like(answer: Answer, suspicion: Suspicion, own: Wall | None, walls: Mapping[str, Wall]) -> Wall | None:
    """A wall that was taken as real does not cover a document that has been itself since."""
    previous = answer.target.previous
    sound_at = previous.checked_at if previous and answer.replaces else None
    for resembles, wall in product((are_alike, are_akin), filter(None, (own, *walls.values()))):
        outdated = wall is not own and wall.ended_at and sound_at and sound_at > wall.ended_at
        if wall.phase is not Phase.LIFTED and not outdated and resembles(wall.likeness, suspicion.likeness):
            return wall
    return None


def _is_believed(answer: Answer, wall: Wall, hold: Hold | None) -> bool:
    if wall.phase is Phase.STANDING:
        return False
    return wall.phase in _ENDED or bool(hold and hold.cleared) or (wall.harmless and not answer.replaces)


def _is_borne_out(suspicion: Suspicion, answers: Sequence[Answer], place: int, unique: list[str], alone: bool) -> bool:
    """An outage may begin with any request, so what came later counts for more than what came before."""

    def others(some: Sequence[Answer]) -> bool:
        return any(one.target.id in unique or (one.sound and one.replaces) for one in some)

    if suspicion.doubt is Doubt.NONE or (alone and suspicion.credible):
        return True
    if suspicion.doubt is Doubt.SLIGHT and others(answers[:place]):
        return True
    if suspicion.doubt <= Doubt.SOME and others(answers[place + 1 :]):
        return True
    return len(unique) - unique.index(answers[place].target.id) > 2  # the whole site changes, and each page in its way


def _believe(holding: Holding, answer: Answer, suspicion: Suspicion, wall: Wall | None, was_held: bool) -> None:
    """Only a user can make a document of a login form or a challenge."""
    page = answer.target.id
    if wall and suspicion.likeness.kind in NEVER_DOCUMENTS and wall.phase is not Phase.ACCEPTED:
        wall.size += not was_held
        wall.documents = [text for text in wall.documents if text != answer.replaces]
        holding.barred.add(page)
        holding.held[page] = Hold(wall.id, cleared=True)
        return
    holding.believed.add(page)
    if wall and wall.ended_at:
        holding.overruled.add(page)
    if wall and was_held:
        wall.size -= 1
        holding.released.append(page)


def _new_wall(answer: Answer, suspicion: Suspicion, walls: dict[str, Wall], now: datetime) -> Wall:
    wall = Wall(
        id=uuid.uuid4().hex,
        host=host_id_of(answer.target.id),
        likeness=suspicion.likeness,
        description=suspicion.description,
        began_at=now,
        credible=suspicion.credible,
    )
    walls[wall.id] = wall
    return wall


def _join(wall: Wall, answer: Answer, *, is_new: bool) -> None:
    if is_new and wall.size == 0:
        wall.documents, wall.paths, wall.asked, wall.lead, wall.varied = [], [], [], 0, False
    wall.size += is_new
    wall.sound_since, wall.last_at = [], max(filter(None, (wall.last_at, answer.at)), default=None)
    wall.hides_seed |= answer.target.depth == 0
    wall.pending |= bool(answer.replaces) or wall.likeness.kind not in NEVER_DOCUMENTS
    own, name = (wall.documents, answer.replaces) if answer.replaces else (wall.paths, key_hash(_path_of(answer)))
    if name not in own and len(own) < COLLAPSE:
        own.append(name)


def _bear_witness(answer: Answer, walls: Mapping[str, Wall], met: Wall | None, *, sound: bool) -> None:
    page = answer.target.id
    for wall in walls.values():
        if page in wall.awaited:
            wall.awaited.remove(page)
            wall.lead += 1 if wall is met else -sound
            wall.witnessed |= not wall.awaited
        # Visits may be stored out of order.
        is_later = answer.at is None or wall.last_at is None or answer.at > wall.last_at
        if sound and is_later and wall is not met:
            wall.host_answers = True
            if page not in wall.sound_since and len(wall.sound_since) < WITNESSES:
                wall.sound_since.append(page)


def _path_of(answer: Answer) -> str:
    """`/a`, `/a/` and `/a/index.html` are one page on any site."""
    return urlsplit(answer.target.url).path.lower().partition("/index.")[0].rstrip("/")
