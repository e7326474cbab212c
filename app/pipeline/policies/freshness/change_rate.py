"""How often a page changes, from what its visits found.

Changes are taken for a Poisson process. A visit after `gap` seconds then finds none with probability exp(-rate * gap),
so all the quiet visits come down to their total time. Visits that found a change do not add up like that, since any
number of changes may hide in one: they are kept as a few groups of like gaps.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

# A stored format. Empty, or seven numbers: the quiet seconds, then (visits, typical gap) for each group of visits that
# found a change, by rising gap, with zeros for unused groups. The quiet seconds and the visits fade with each visit.
History: TypeAlias = Sequence[float]

_GROUPS = 3
# A change fades the past faster, so that years of quiet do not hide a page that has come to life.
_KEPT_AFTER_CHANGE = 0.93
_KEPT_AFTER_QUIET = 0.995
_NEGLIGIBLE = 1e-6  # what fades is dropped here, since PostgreSQL refuses a number too small for a real
_PRIOR_WEIGHT = 2.0  # the prior pulls as hard as this many changes at most
_HINT_RANGE = 1000.0  # how far a hint can move the prior, either way
_DAY = 86_400.0


def observe(history: History, seconds_since_last_check: float, changed: bool) -> History:
    """Adds a visit. One after no time, or after a clock was set back, says nothing."""
    if not _NEGLIGIBLE <= seconds_since_last_check < math.inf:
        return list(history)
    kept = _KEPT_AFTER_CHANGE if changed else _KEPT_AFTER_QUIET
    quiet = history[0] * kept if history and history[0] > _NEGLIGIBLE else 0.0
    groups = [(gap, visits * kept) for gap, visits in _groups(history)]
    if changed:
        groups.append((float(seconds_since_last_check), 1.0))
        groups.sort()
        if len(groups) > _GROUPS:
            _merge_closest(groups)
    else:
        quiet += seconds_since_last_check
    summary = [quiet]
    for gap, visits in groups:
        summary += visits, gap
    return summary + [0.0, 0.0] * (_GROUPS - len(groups))


def change_rate(history: History, hinted_period: float | None = None, *, typical: float = _DAY) -> float:
    """The likeliest number of changes a second; always positive and finite.

    The prior is logistic in the rate's logarithm and centred on a change every `hinted_period`, or else every `typical`
    seconds. Its tails are heavy, so visits soon overrule a wrong hint.
    """
    period = typical
    if hinted_period is not None and hinted_period >= 0:
        period = min(max(hinted_period, typical / _HINT_RANGE), typical * _HINT_RANGE)
    if not history:
        return 1 / period
    quiet, groups = history[0], _groups(history)
    changes, seconds = _PRIOR_WEIGHT, quiet + _PRIOR_WEIGHT * period
    for gap, visits in groups:
        changes += visits
        seconds += visits * gap / 2
    rate = changes / seconds
    # Newton's method on the log posterior, which is concave in the rate's logarithm. The limit on a step shrinks, so
    # that it cannot swing to and fro across a flat stretch.
    limit, step = 2.0, 0.0
    for _ in range(50):
        share = 1 / (1 + rate * period)
        slope = _PRIOR_WEIGHT * (2 * share - 1) - rate * quiet
        bend = _PRIOR_WEIGHT * 2 * share * (1 - share) + rate * quiet
        for gap, visits in groups:
            expected = rate * gap
            if expected < 50:
                pull = expected / math.expm1(expected)
                slope += visits * pull
                bend += visits * pull * (expected + pull - 1)
        if slope * step < 0:
            limit /= 2
        step = slope / bend if abs(slope) < limit * bend else math.copysign(limit, slope)
        rate *= math.exp(step)
        if abs(step) < 0.01:
            break
    return rate


def _groups(history: History) -> list[tuple[float, float]]:
    """Each group in use, as (gap, visits)."""
    return [(history[at + 1], history[at]) for at in range(1, len(history), 2) if history[at] > _NEGLIGIBLE]


def _merge_closest(groups: list[tuple[float, float]]) -> None:
    """Joins the two neighbours that lose least by it (Ward's criterion, on the gaps' logarithms)."""

    def loss(at: int) -> float:
        (short, first), (long, second) = groups[at], groups[at + 1]
        return first * second / (first + second) * math.log(long / short) ** 2

    at = min(range(len(groups) - 1), key=loss)
    (short, first), (long, second) = groups[at], groups[at + 1]
    groups[at : at + 2] = [(short * (long / short) ** (second / (first + second)), first + second)]
