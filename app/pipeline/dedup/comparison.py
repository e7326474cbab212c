"""Compares pages with the documents that hold their bands, and decides what each is: a copy, similar, or neither."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from sqlalchemy import Connection

from longline.core.parse_results import Fold, Signature
from longline.core.settings.model import Settings
from longline.core.stored_values import ComparedPage, Resemblance
from longline.pipeline.policies.fold_rule import Likeness, copy_keys, likeness, on_one_site, sameness
from longline.state import bands, copies, pages

_MOST_STAND_INS = 8  # of one page, that a page is compared with


@dataclass(slots=True)
class Findings:
    folds: list[Fold] = field(default_factory=list)
    resemblances: list[Resemblance] = field(default_factory=list)
    repeats: set[str] = field(default_factory=set)  # near copies, folded or not, of a page on their own host
    unfolded: dict[str, list[int]] = field(default_factory=dict)  # alike, yet documents; with their copy keys


def compare(connection: Connection, contested: Sequence[Signature], settings: Settings) -> Findings:
    """For pages that have claimed their bands, in the order of their claims."""
    holders = bands.holders_of(connection, contested)
    named = (page.canonical for page in contested if page.canonical)
    known = copies.documents(connection, {*holders.values(), *(page.id for page in contested), *named})
    comparison = _Comparison(connection, known, lambda a, b: likeness(known[a].signature, known[b].signature, settings))
    alike = [page for page in contested if comparison.matches(page.id, _held_by(page.bands, holders))]
    if not alike:
        return Findings()

    keys = {page.id: copy_keys(known[page.id]) for page in alike}
    pages.note_copy_keys(connection, keys)
    bands.claim_keys(connection, keys)
    holders |= bands.holders_of_keys(connection, (key for own in keys.values() for key in own))
    known |= copies.documents(connection, set(holders.values()) - known.keys())
    # A failing page keeps its bands, so its stand-ins are found through it.
    stand_ins = copies.stand_ins_for(connection, [page for page, one in known.items() if one.failing], _MOST_STAND_INS)
    known |= copies.documents(connection, stand_ins.keys() - known.keys())
    for stand_in, failing in stand_ins.items():
        comparison.stand_ins.setdefault(failing, []).append(stand_in)
    comparison.undecided.update(keys)
    runners_up: dict[int, str] = {}  # for a key whose holder is folded away, or failing
    for page in alike:
        own = [*page.bands, *keys[page.id]]
        if comparison.stays(page.id, _held_by(own, holders) + _held_by(keys[page.id], runners_up)):
            comparison.findings.unfolded[page.id] = keys[page.id]
            runners_up.update(dict.fromkeys(keys[page.id], page.id))
    return comparison.findings


def _held_by(keys: Iterable[int], holders: Mapping[int, str]) -> list[str]:
    return [holders[key] for key in keys if key in holders]


class _Comparison:
    """Each decision counts for the pages after it."""

    def __init__(
        self, connection: Connection, known: dict[str, ComparedPage], measure: Callable[[str, str], Likeness | None]
    ) -> None:
        self.findings, self.undecided = Findings(), set[str]()
        self.stand_ins: dict[str, list[str]] = {}  # by failing page
        self._connection, self._known, self._measure = connection, known, cache(measure)
        self._folded_into: dict[str, str] = {}
        self._copies_abroad: dict[tuple[str, str], ComparedPage | None] = {}  # by original and host

    def matches(self, page: str, holders: list[str]) -> dict[str, Likeness]:
        """Among the holders, the page that it names as canonical, and the stand-ins and first pages of these."""
        known = self._known
        near = [self._folded_into.get(one, one) for one in (*holders, known[page].signature.canonical) if one in known]
        near += [other for one in near for other in self.stand_ins.get(one, ()) if other in known]
        near += [first for one in near if (first := known[one].similar_to) and first in known]
        others = (one for one in near if one != page and one not in self.undecided)
        return {other: found for other in others if (found := self._measure(page, other))}

    def stays(self, page: str, holders: list[str]) -> bool:
        """Notes what the page is, and says whether that is a document."""
        known, findings, matches = self._known, self.findings, self.matches(page, holders)
        self.undecided.remove(page)
        copied = {other: found.reason for other, found in matches.items() if found.reason}
        if any(other[:16] == page[:16] for other in copied):
            findings.repeats.add(page)
        original = max(
            (other for other in copied if self._loses_nothing(known[page], known[other])),
            key=lambda one: (not known[one].failing, sameness(known[page], known[one]), matches[one].similarity),
            default=None,
        )
        if original and not known[original].failing:
            content_hash = known[original].signature.content_hash
            findings.folds.append(Fold(page, original, content_hash, matches[original].similarity, copied[original]))
            self._folded_into[page] = original
            self._copies_abroad[original, page[:16]] = self._copies_abroad.get((original, page[:16])) or known[page]
            return False
        firsts = (other for other in matches if other != original and known[other].similar_to is None)
        first = max(firsts, key=lambda other: matches[other].similarity, default=None)
        if first or original:
            similarity = matches[first].similarity if first else None
            findings.resemblances.append(Resemblance(page, first, similarity, stands_in_for=original))
            known[page] = known[page]._replace(similar_to=first)
        return True

    def _loses_nothing(self, page: ComparedPage, original: ComparedPage) -> bool:
        """Two pages of a site must not be merged by way of another site's page either."""
        if any(sameness(page, original)):
            return True
        if on_one_site(page, original):
            return False
        place = original.signature.id, page.signature.id[:16]
        if place not in self._copies_abroad:
            self._copies_abroad[place] = copies.copy_beside(self._connection, place[0], page.signature.id)
        neighbour = self._copies_abroad[place]
        return neighbour is None or any(sameness(page, neighbour))
