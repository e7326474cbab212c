import math
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from longline.pipeline.policies.freshness.change_rate import observe
from longline.pipeline.policies.freshness.interval import next_interval, next_poll

MINUTE, HOUR, DAY = 60, 3600, 86_400
BOUNDS = {"typical": DAY, "shortest": HOUR, "longest": 30 * DAY}
NOW = datetime(2030, 1, 1, tzinfo=UTC)


def intervals(findings, **options):
    options = BOUNDS | options
    history, chosen = [], [next_interval([], **options)]
    for changed in findings:
        history = observe(history, chosen[-1], changed)
        chosen.append(next_interval(history, **options))
    return chosen


def test_a_new_page_waits_the_typical_time():
    assert intervals([]) == [pytest.approx(DAY)]


def test_a_quiet_page_waits_ever_longer():
    chosen = intervals([False] * 500)
    assert chosen == sorted(chosen)
    assert chosen[30] > 3 * DAY
    assert chosen[-1] == 30 * DAY


@pytest.mark.parametrize("importance", [1, 4, 24])
def test_an_ever_changing_page_is_never_given_up(importance):
    assert max(intervals([True] * 200, importance=importance)[10:]) <= 2 * DAY / importance


def test_a_page_too_fast_to_keep_fresh_is_eased_off():
    assert intervals([True] * 50)[-1] > intervals([True, True, False] * 17)[-1]


def test_a_page_that_comes_to_life_is_caught_up_with():
    chosen = intervals([False] * 70 + [True] * 30)
    assert chosen[70] > 7 * DAY
    assert chosen[-1] < 2 * DAY


def test_hints():
    assert intervals([], hinted_period=365 * DAY)[0] > 5 * DAY
    for period in (0, HOUR):
        assert intervals([], hinted_period=period)[0] == pytest.approx(DAY)
        assert intervals([], hinted_period=period, importance=8)[0] < intervals([], importance=8)[0]


def test_more_importance_never_means_a_longer_wait():
    random = Random(1)
    for _ in range(500):
        history, hint = [], random.choice([None, 0, HOUR, 7 * DAY, math.inf])
        for _ in range(random.randrange(20)):
            history = observe(history, 10 ** random.uniform(3, 7), random.random() < 0.6)
        weights = (0, 1e-9, 0.3, 1, 2, 10, 1e9)
        chosen = [next_interval(history, importance=weight, hinted_period=hint, **BOUNDS) for weight in weights]
        assert chosen == sorted(chosen, reverse=True)
        assert (chosen[0], chosen[-1]) == (30 * DAY, HOUR)


def test_scale_free():
    random = Random(2)
    findings = [random.random() < 0.3 for _ in range(100)]
    small = intervals(findings, hinted_period=7, **{name: value / DAY for name, value in BOUNDS.items()})
    assert [value * DAY for value in small] == pytest.approx(intervals(findings, hinted_period=7 * DAY), rel=1e-3)


def poll(ages, last=None, news=False, ttl=None):
    return next_poll([NOW - timedelta(seconds=age) for age in ages], NOW, last, news, ttl, MINUTE, DAY)


def test_a_feed_is_polled_twice_an_entry():
    hourly = [HOUR * count for count in range(1, 11)]
    assert poll(hourly) == HOUR / 2
    assert poll([1000 * DAY, *reversed(hourly), *hourly, -DAY]) == HOUR / 2  # old, repeated and future dates
    assert poll([age + 100 * DAY for age in hourly]) == DAY
    assert poll(range(10)) == MINUTE


def test_a_feed_without_dates_follows_its_news():
    assert poll([]) == MINUTE
    assert poll([], HOUR, news=True) < HOUR < poll([], HOUR)


def test_false_dates_do_not_hold_the_pace():
    assert poll([0], HOUR) > HOUR
    assert poll([1000 * DAY], HOUR, news=True) < HOUR


def test_a_burst_is_followed_at_once():
    assert poll([10 * MINUTE * count for count in range(1, 11)], DAY, news=True) == 5 * MINUTE


@pytest.mark.parametrize(("ttl", "expected"), [(HOUR, HOUR), (1e12, DAY), (-1, MINUTE), (math.nan, MINUTE)])
def test_ttl_is_a_floor_within_the_bounds(ttl, expected):
    assert poll([1], ttl=ttl) == expected


def test_naive_and_extreme_dates():
    assert next_poll([datetime(2029, 12, 31, 23), datetime.max], NOW, None, False, None, 1, DAY) == HOUR / 2
    assert next_poll([datetime.min], NOW, None, False, None, 1, DAY) == DAY
