"""A batch's recrawl rule: adaptive, never, a fixed interval or a cron expression."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from longline.core.durations import seconds_of
from longline.core.errors import UsageError

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_ZONE_FIRST = re.compile(r"(?:cron_)?tz=(?P<zone>\S+) (?P<rule>.+)").fullmatch
_ZONE_LAST = re.compile(r"(?P<rule>@\w+|[\d*]\S* [\d*]\S*(?: \S+){3}) (?:(?:cron_)?tz=)?(?P<zone>[a-z]\S*)").fullmatch
_UNITS = {"d": 86_400, "h": 3600, "m": 60}
_EXPECTED = "expected adaptive, never, a length of time such as 12h, or a cron expression such as '0 6 * * *' or @daily"


@dataclass(frozen=True, slots=True)
class Rule:
    kind: Literal["adaptive", "never", "interval", "cron"]
    text: str  # canonical: parse_rule reads it back as the same rule
    seconds: float | None = None  # of an interval
    zone: tzinfo = UTC  # of a cron expression

    def next_after(self, moment: datetime) -> datetime | None:
        """The first due time after `moment`, in UTC, if the rule sets one. A naive moment is taken for UTC."""
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        if self.seconds is not None:
            return moment + timedelta(seconds=self.seconds)
        if self.kind != "cron":
            return None
        matches = (
            due.astimezone(UTC) for due in CronSim(" ".join(self.text.split()[:5]), moment.astimezone(self.zone))
        )
        return next((due for due in matches if due > moment), None)  # in an hour that repeats, the first may be past


def parse_rule(text: str | float | timedelta) -> Rule:
    if isinstance(text, bool):
        raise _bad(text, _EXPECTED)
    if not isinstance(text, str):
        return _interval(text)
    words = " ".join(text.lower().split())
    if zoned := _ZONE_FIRST(words) or _ZONE_LAST(words):
        return _in_zone(parse_rule(zoned["rule"]), zoned["zone"], text)
    if words == "adaptive":
        return Rule("adaptive", words)
    if words == "never":
        return Rule("never", words)
    if words.startswith("@"):
        if words not in _NICKNAMES:
            raise _bad(text, f"expected one of {', '.join(_NICKNAMES)}")
        return Rule("cron", _NICKNAMES[words])
    # Cron starts with two fields that have no letters; "1 h 30 m" does not, and "1 2" is no length of time.
    if "*" in words or re.match(r"[\d,/-]+ [\d,/-]+( |$)", words):
        return _cron(words, text)
    return _interval(text)


def _in_zone(rule: Rule, typed: str, given: str) -> Rule:
    if rule.kind != "cron" or rule.zone is not UTC:
        raise _bad(given, "only a cron expression takes a time zone, and only one")
    name = next((zone for zone in available_timezones() if zone.lower() == typed), None)
    if name is None:
        raise _bad(
            given, f"a cron expression has 5 fields, and then perhaps a time zone such as Europe/Berlin, not {typed!r}"
        )
    return Rule("cron", f"{rule.text} {name}", zone=ZoneInfo(name))


def _interval(given: str | float | timedelta) -> Rule:
    try:
        seconds = round(float(seconds_of(given, "recrawl rule")), 3)
    except UsageError:
        raise _bad(given, _EXPECTED) from None
    if not seconds:
        raise _bad(given, "an interval must be a millisecond or more; for no recrawls, say never")
    for unit, size in _UNITS.items():
        if seconds % size == 0:
            return Rule("interval", f"{seconds / size:.0f}{unit}", seconds)
    return Rule("interval", f"{seconds:.3f}".rstrip("0").rstrip(".") + "s", seconds)


def _cron(words: str, given: str) -> Rule:
    if (fields := len(words.split())) != 5:
        raise _bad(given, f"a cron expression has 5 fields (minute, hour, day, month, weekday), not {fields}")
    try:
        first = next(CronSim(words, datetime(2000, 1, 1, tzinfo=UTC)), None)
    except CronSimError as error:
        raise _bad(given, f"{str(error).lower()} in the cron expression") from None
    except ValueError:  # a number with more digits than int() reads
        raise _bad(given, "bad number in the cron expression") from None
    if first is None:
        raise _bad(given, "no date matches the cron expression")
    return Rule("cron", words)


def _bad(given: object, cause: str) -> UsageError:
    return UsageError(f"bad recrawl rule {given!r}: {cause}")
