"""What each shape of a host has yielded, and when that is little enough to cut it."""

from zlib import crc32

import msgspec
from msgspec import Struct

from longline.pipeline.policies.traps.shapes import ANYWHERE, PAGING, Shape

# Barren pages, net of credit, at which a shape is cut.
_PATH_LIMIT = 25
_COUNTER_LIMIT = 60  # a short run of pages that differ only in their number is as likely a series as a trap
_PARAMETER_LIMIT = 12
_PAGING_LIMIT = 40
_FACET_LIMIT = 3  # where two other parameters of the path are cut
_CREDIT = 10  # for a fruitful page: a shape lives as long as one page in eleven is
_SUSPECT = 3
_WIDESPREAD = 3  # pages on which a parameter has made no difference
_MOST_SHAPES = 300
# A cut holds in a part of the site once a value, or the shape with any values, has been barren there so often.
_TRIALS_OF_VALUE = 5
_TRIALS_OF_PART = 24
# What is barren in so many parts is barren everywhere.
_MOST_PARTS_OF_PATH = 6
_MOST_PARTS_OF_PARAMETER = 100
SMALL_STEP = 8


class Yield(Struct, array_like=True):
    score: int = 0
    barren: int = 0
    others: int = 0  # pages that were not barren
    cut: bool = False
    lifted: bool = False  # by a user, for good
    probes: int = 0  # barren pages since the cut
    barren_on: list[str] = []
    trials: dict[int, list[int]] = {}  # by part of the site, the values that were barren there, all as hashes
    of_counter: bool = False  # its last barren page had a number for news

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


def is_untried(yields: Yields, shape: Shape) -> bool:
    """Whether all that speaks against it was learnt in other parts of the site, or with other values."""
    trials = yields.get(_keeper_of_trials(shape), Yield()).trials
    if shape.part is None or not trials:
        return False
    if (barren := trials.get(_short_hash(shape.part))) is None:
        return len(trials) < (_MOST_PARTS_OF_PARAMETER if shape.parameter else _MOST_PARTS_OF_PATH)
    return len(barren) < _TRIALS_OF_PART and barren.count(_short_hash(shape.value)) < _TRIALS_OF_VALUE


def note_barren(yields: Yields, shape: Shape, *, of_counter: bool = False) -> None:
    own = yields.setdefault(shape.name, Yield())
    limit, untried = max(_limit(yields, shape, own), _COUNTER_LIMIT * of_counter), is_untried(yields, shape)
    if shape.part and shape.name == _keeper_of_trials(shape) and (untried or not own.trials):
        own.trials.setdefault(_short_hash(shape.part), []).append(_short_hash(shape.value))
    own.barren += 1
    own.probes += own.cut and not untried
    own.of_counter = of_counter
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
    if shape.part and shape.parameter and _short_hash(shape.part) in own.trials:
        own.trials[_short_hash(shape.part)] = []
    own.cut = False
    return was_cut


def _keeper_of_trials(shape: Shape) -> str:
    return f"{ANYWHERE}?{shape.parameter}=" if shape.parameter else shape.name


def _short_hash(text: str) -> int:
    return crc32(text.encode()) % 100_000


def _limit(yields: Yields, shape: Shape, own: Yield) -> int:
    if shape.rest is None:
        return _PATH_LIMIT + min(own.others, 100) // 4
    if shape.parameter and PAGING.fullmatch(shape.parameter):
        return _PAGING_LIMIT
    path = shape.name.partition("?")[0] + "?"
    siblings = sum(other.cut and name.startswith(path) for name, other in yields.items())
    return _FACET_LIMIT if siblings >= 2 and not path.startswith(ANYWHERE) else _PARAMETER_LIMIT
