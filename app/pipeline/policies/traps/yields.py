"""What each shape of a host has yielded, and when that is little enough to cut it."""

import msgspec
from msgspec import Struct

from longline.pipeline.policies.traps.shapes import ANYWHERE, PAGING, Shape

# Barren pages, net of credit, at which a shape is cut.
_PATH_LIMIT = 25
_PARAMETER_LIMIT = 12
_PAGING_LIMIT = 40
_FACET_LIMIT = 3  # where two other parameters of the path are cut
_CREDIT = 10  # for a fruitful page: a shape lives as long as one page in eleven is
_SUSPECT = 3
_WIDESPREAD = 3  # pages on which a parameter has made no difference
_MOST_SHAPES = 300
SMALL_STEP = 8


class Yield(Struct, array_like=True):
    score: int = 0
    barren: int = 0
    others: int = 0  # pages that were not barren
    cut: bool = False
    lifted: bool = False  # by a user, for good
    probes: int = 0  # barren pages since the cut
    barren_on: list[str] = []

    @property
    def suspect(self) -> bool:
        return self.score >= _SUSPECT and not self.lifted

    @property
    def widespread(self) -> bool:
        return len(self.barren_on) >= _WIDESPREAD

    @property
    def allowance(self) -> int:
        """How many such URLs one visit may fetch before their verdicts are in."""
        return SMALL_STEP if self.suspect else max(SMALL_STEP, 2 * (self.others + self.barren * self.lifted))


Yields = dict[str, Yield]
_decode = msgspec.json.Decoder(Yields).decode


def read_yields(stored: str | None) -> Yields:
    return _decode(stored) if stored else {}


def pack_yields(yields: Yields) -> str:
    telling = sorted(yields.items(), key=lambda item: (item[1].lifted, item[1].cut, item[1].score, item[1].others))
    return msgspec.json.encode(dict(telling[-_MOST_SHAPES:])).decode()


def note_barren(yields: Yields, shape: Shape) -> None:
    own = yields.setdefault(shape.name, Yield())
    limit = _limit(yields, shape, own)
    own.barren += 1
    own.probes += own.cut
    own.score = min(own.score + 1, limit)
    if shape.rest and not own.widespread and shape.rest[16:] not in own.barren_on:
        own.barren_on = [*own.barren_on, shape.rest[16:]]
    if own.score >= limit and not own.lifted and (own.widespread or not shape.name.startswith(ANYWHERE)):
        own.cut = True


def note_fruitful(yields: Yields, shape: Shape, *, telling: bool) -> bool:
    """True if that ends a cut. A page that is the first with its `rest` tells nothing about its parameter."""
    own = yields.setdefault(shape.name, Yield())
    own.others += 1
    if not telling:
        return False
    was_cut = own.cut
    # A parameter that matters on some pages must be slow to be cut on all.
    own.score = max(own.score - _CREDIT, -100 if shape.name.startswith(ANYWHERE) else 0)
    own.barren_on = []
    own.cut = False
    return was_cut


def _limit(yields: Yields, shape: Shape, own: Yield) -> int:
    if shape.rest is None:
        return _PATH_LIMIT + min(own.others, 100) // 4
    if shape.parameter and PAGING.fullmatch(shape.parameter):
        return _PAGING_LIMIT
    path = shape.name.partition("?")[0] + "?"
    siblings = sum(other.cut and name.startswith(path) for name, other in yields.items())
    return _FACET_LIMIT if siblings >= 2 and not path.startswith(ANYWHERE) else _PARAMETER_LIMIT
