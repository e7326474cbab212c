"""How long to wait before fetching a page or a feed again."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime

from longline.pipeline.policies.freshness.change_rate import History, change_rate

# In changes to one base interval:
_DORMANT_BELOW = 0.1
_CHASE_UP_TO = 2.5

_MOST_EASING = 2.0
_RECENT_ENTRIES = 10
_POLLS_AN_ENTRY = 2
_AFTER_NEWS = 0.7
_AFTER_NO_NEWS = (1.25, 2.0)


def next_interval(
    history: History,
    *,
    importance: float = 1.0,
    hinted_period: float | None = None,
    typical: float,
    shortest: float,
    longest: float,
) -> float:
    """Seconds until a page's next visit: `typical` for an average page that changes that often, or is new.

    The curve is that of the freshness-optimal allocation (Cho and Garcia-Molina), made cautious. The optimum waits by
    the square root of a page's time between changes; near the base interval, where the estimate's noise costs more than
    following it gains, this takes the cube root. A page too fast to keep fresh is eased off but never given up: it is
    often a front page, where new links appear.
    """
    if importance <= 0:
        return longest
    base = typical / importance
    if hinted_period is not None and hinted_period >= 0:
        hinted_period = max(hinted_period, min(base, typical))  # to claim "hourly" must not get a page eased off
    changes = base * change_rate(history, hinted_period, typical=typical)
    if changes < 1:
        stretch = math.sqrt(max(1, _DORMANT_BELOW / changes)) / math.cbrt(max(changes, _DORMANT_BELOW))
    else:
        stretch = min(max(1, changes / _CHASE_UP_TO), _MOST_EASING)
    return min(max(base * stretch, shortest), longest)


def next_poll(
    entry_times: Sequence[datetime],
    now: datetime,
    last_interval: float | None,
    had_news: bool,
    ttl: float | None,
    shortest: float,
    longest: float,
) -> float:
    """Seconds until a feed's next poll: about two polls an entry, and no sooner than its `ttl` in seconds.

    Dates in feeds are often missing or false, so what the polls find has the last word: news always shortens the
    interval, and no news always lengthens it.
    """
    pace = _pace(entry_times, now)
    if not last_interval:
        interval = shortest if pace is None else pace
    elif had_news:
        interval = min(last_interval * _AFTER_NEWS, math.inf if pace is None else pace)
    else:
        least, most = _AFTER_NO_NEWS
        interval = min(max(last_interval * least, pace or 0), last_interval * most)
    return min(max(shortest, interval, ttl or 0), longest)


def _pace(entry_times: Sequence[datetime], now: datetime) -> float | None:
    """The interval that the latest entries suggest. The silence since the last one counts, and a batch counts once."""
    ages = {(_aware(now) - _aware(time)).total_seconds() for time in entry_times}
    recent = sorted(age for age in ages if age >= 0)[:_RECENT_ENTRIES]
    return recent[-1] / len(recent) / _POLLS_AN_ENTRY if recent else None


def _aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
