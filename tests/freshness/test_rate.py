import math
import struct
from random import Random

import pytest

from longline.pipeline.policies.freshness.change_rate import change_rate, observe

HOUR, DAY = 3600, 86_400


def as_reals(history):
    return [struct.unpack("f", struct.pack("f", number))[0] for number in history]


def after(visits, history=()):
    for gap, changed in visits:
        history = observe(history, gap, changed)
    return history


def test_stored_format():
    assert after([(100, False)]) == [100, 0, 0, 0, 0, 0, 0]
    assert after([(100, False), (50, True)]) == pytest.approx([93, 1, 50, 0, 0, 0, 0])
    history = after([(100, False), (1000, True), (10, True), (90_000, True), (20, True), (7, False)])
    assert history == pytest.approx([81.4312, 1.85558, 14.5017, 0.800335, 1000, 0.92535, 90_000], rel=1e-4)


def test_stored_history_keeps_its_meaning():
    # Five of 15 daily visits found a change, so the rate is -ln(10/15) a day. A prior centred there adds nothing.
    rate = math.log(1.5) / DAY
    assert change_rate([10 * DAY, 5, DAY, 0, 0, 0, 0], typical=1 / rate) == pytest.approx(rate, rel=1e-3)


@pytest.mark.parametrize("period", [DAY / 2, DAY, 5 * DAY])
def test_finds_the_rate_from_uneven_visits_that_miss_changes(period):
    random, history, logs = Random(1), [], []
    for _ in range(4000):
        gap = DAY * 10 ** random.uniform(-1, 1)
        history = as_reals(observe(history, gap, random.expovariate(1 / period) < gap))
        logs.append(math.log(change_rate(history) * period))
    assert math.exp(sum(logs) / len(logs)) == pytest.approx(1, abs=0.3)  # the prior pulls towards a day


def test_a_page_that_always_changed_is_faster_than_its_visits():
    assert 2 / DAY < change_rate(after([(DAY, True)] * 50)) < 10 / DAY


def test_a_hint_sets_the_start_and_visits_overrule_it():
    assert change_rate([]) == 1 / DAY
    assert change_rate([], HOUR) == 1 / HOUR
    assert change_rate(after([(DAY, False)] * 30), HOUR) < 1 / (10 * DAY)
    assert change_rate(after([(DAY, True)] * 10), 365 * DAY) > 1 / DAY


def test_follows_a_new_pace():
    assert change_rate(after([(DAY, True)] * 100, after([(10 * DAY, False)] * 1000))) > 1 / DAY
    assert change_rate(after([(DAY, False)] * 100, after([(DAY, True)] * 1000))) < 1 / (5 * DAY)


@pytest.mark.parametrize("gap", [0, -5, math.nan, math.inf])
def test_a_visit_after_no_real_time_says_nothing(gap):
    assert observe([], gap, True) == []
    assert observe(after([(DAY, False)]), gap, True) == after([(DAY, False)])


@pytest.mark.parametrize("changed", [True, False])
def test_faded_numbers_still_fit_a_real(changed):
    history = after([(1, True), (1e7, True), (DAY, False)])
    for _ in range(6000):
        history = observe(history, HOUR, changed)
        assert len(history) == 7
        assert all(number == 0 or 1e-30 < number < 1e30 for number in history)


def test_the_estimate_is_the_peak_of_the_posterior():
    def log_posterior(rate, history, period):
        found = zip(history[1::2], history[2::2], strict=True)
        changes = sum(visits * math.log(-math.expm1(-rate * gap)) for visits, gap in found if visits)
        return changes - rate * history[0] + 2 * math.log(rate * period) - 4 * math.log1p(rate * period)

    random = Random(2)
    for _ in range(2000):
        share, period = random.random(), DAY * 10 ** random.uniform(-3, 3)
        history = after((10 ** random.uniform(-2, 8), random.random() < share) for _ in range(random.randint(1, 20)))
        rate = change_rate(history, period)
        lower, peak, higher = (log_posterior(rate * factor, history, period) for factor in (0.95, 1, 1.05))
        assert lower < peak > higher


@pytest.mark.parametrize(("hint", "period"), [(0, DAY / 1000), (math.inf, DAY * 1000), (-1, DAY), (math.nan, DAY)])
def test_wild_hints(hint, period):
    assert change_rate([], hint) == pytest.approx(1 / period)
