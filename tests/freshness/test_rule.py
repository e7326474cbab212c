import math
from datetime import UTC, datetime, timedelta

import pytest

from longline.core.errors import UsageError
from longline.pipeline.policies.freshness.recrawl_rule import parse_rule

TUESDAY = datetime(2030, 1, 1, 6, tzinfo=UTC)


@pytest.mark.parametrize(
    ("given", "kind", "text", "due"),
    [
        (" Adaptive ", "adaptive", "adaptive", None),
        ("never", "never", "never", None),
        ("1 h 30 m", "interval", "90m", "2030-01-01 07:30"),
        ("1d 1h 1m 1s 1s", "interval", "90062s", "2030-01-02 07:01:02"),
        (3600, "interval", "1h", "2030-01-01 07:00"),
        ("10", "interval", "10s", "2030-01-01 06:00:10"),
        (0.25, "interval", "0.25s", "2030-01-01 06:00:00.25"),
        (timedelta(weeks=1), "interval", "7d", "2030-01-08 06:00"),
        ("0  6 * * *", "cron", "0 6 * * *", "2030-01-02 06:00"),
        ("*/15 * * * *", "cron", "*/15 * * * *", "2030-01-01 06:15"),
        ("@Daily", "cron", "0 0 * * *", "2030-01-02 00:00"),
        ("@weekly", "cron", "0 0 * * 0", "2030-01-06 00:00"),
        ("0 0 * * 7", "cron", "0 0 * * 7", "2030-01-06 00:00"),
        ("0 0 13 * FRI", "cron", "0 0 13 * fri", "2030-01-04 00:00"),  # either day will do
        ("0 0 2 1 5", "cron", "0 0 2 1 5", "2030-01-02 00:00"),
        ("0 0 29 2 *", "cron", "0 0 29 2 *", "2032-02-29 00:00"),
    ],
)
def test_rules(given, kind, text, due):
    rule = parse_rule(given)
    assert (rule.kind, rule.text) == (kind, text)
    assert rule.next_after(TUESDAY) == (due and datetime.fromisoformat(due).replace(tzinfo=UTC))
    assert parse_rule(rule.text) == rule


@pytest.mark.parametrize("moment", ["2030-01-01 10:00+09:00", "2030-01-01 05:59:59.9"])
def test_cron_is_in_utc(moment):
    assert parse_rule("0 6 * * *").next_after(datetime.fromisoformat(moment)) == TUESDAY


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        *((given, "expected adaptive, never") for given in ("", "daily", "-1h", -1, math.nan, True, None, "\x1b[0m\n")),
        ("0", "say never"),
        ("@reboot", "one of @hourly"),
        ("0 6 * *", "5 fields .* not 4"),
        ("0 0 6 * * *", "5 fields .* not 6"),
        ("0 6 1 1", "5 fields"),
        ("60 * * * *", "bad minute"),
        ("*/0 * * * *", "bad minute"),
        ("0 0 30 2 *", "bad day-of-month"),
        ("0 0 */31 2 1#2", "no date matches"),
        pytest.param("9" * 5000 + " * * * *", "bad number", id="long number"),
    ],
)
def test_a_bad_rule_names_its_cause(given, cause):
    with pytest.raises(UsageError, match=f"^bad recrawl rule .*{cause}") as caught:
        parse_rule(given)
    assert str(caught.value).isprintable()


@pytest.mark.parametrize(
    "given", ["0 3 * * * europe/berlin", "CRON_TZ=Europe/Berlin 0 3 * * *", "TZ=Europe/Berlin 0 3 * * *"]
)
def test_a_cron_rule_follows_its_zone_through_the_year(given):
    rule = parse_rule(given)
    assert parse_rule(rule.text) == rule and rule.text == "0 3 * * * Europe/Berlin"
    assert [rule.next_after(datetime(2030, month, 1, 12, tzinfo=UTC)).hour for month in (1, 7)] == [2, 1]


def test_an_hour_that_is_skipped_or_repeated_runs_once():
    rule = parse_rule("30 2 * * * Europe/Berlin")
    for day in (datetime(2030, 3, 30, 12, tzinfo=UTC), datetime(2030, 10, 26, 12, tzinfo=UTC)):
        first = rule.next_after(day)
        assert [due.day for due in (first, rule.next_after(first) + timedelta(hours=1))] == [
            (day + timedelta(days=days)).day for days in (1, 2)
        ]


@pytest.mark.parametrize(
    ("given", "cause"), [("@daily Mars/Olympus", "time zone such as"), ("TZ=UTC 6h", "only a cron")]
)
def test_a_bad_zone_is_refused(given, cause):
    with pytest.raises(UsageError, match=cause):
        parse_rule(given)


def test_within_an_hour_that_repeats_the_next_time_is_not_in_the_past():
    due = parse_rule("30 2 * * * Europe/Berlin").next_after(datetime(2027, 10, 31, 1, 10, tzinfo=UTC))
    assert due == datetime(2027, 11, 1, 1, 30, tzinfo=UTC)
