"""Simulate recrawl policies at equal numbers of fetches, on pages whose change rates follow Zipf's law.

    python benchmarks/freshness.py [--pages N] [--seed N]

A page is first fetched in the first month, with nothing known of its rate, and is measured from then on, so the cost of
learning counts. What each visit finds is drawn at random. Freshness and delay between two visits are their exact
expectations under the page's true rate, which leaves far less noise than drawing the changes' times.
"""

import argparse
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

from longline.pipeline.policies.freshness.change_rate import History, observe
from longline.pipeline.policies.freshness.interval import next_interval

HOUR = 3600.0
DAY = 24 * HOUR
SHORTEST, LONGEST = HOUR, 30 * DAY
END = 365 * DAY
MEDIAN_PERIOD = 14 * DAY
BUDGETS = (2, 7, 14)  # days between fetches, for the average page
WEBS = ((0.5, False), (1.0, False), (2.0, False), (1.0, True))  # Zipf exponent; whether ranks are redealt halfway
TOLERANCE = 0.001


@dataclass
class Page:
    first_fetch: float
    rates: list[tuple[float, float, float]]  # from, until, changes a second
    seed: float


@dataclass
class Result:
    fetches: int
    fresh: float  # the share of time that a copy matches its page
    delay: float  # from a change to the next fetch, averaged over all changes
    page_delay: float  # the same, with each page counting once


class Fixed:
    """One page's schedule. A higher knob means fewer fetches."""

    def __init__(self, knob: float) -> None:
        self.knob = self.interval = knob

    def visited(self, changed: bool) -> None:
        pass


class Nutch(Fixed):
    """The rule's only knobs are its bounds: raise the lower to save fetches, or lower the upper to spend more."""

    def __init__(self, knob: float, start: float) -> None:
        self.shortest = max(knob, SHORTEST)
        self.longest = LONGEST * min(knob / SHORTEST, 1)
        self.interval = min(max(start, self.shortest), self.longest)

    def visited(self, changed: bool) -> None:
        self.interval = min(max(self.interval * (0.8 if changed else 1.4), self.shortest), self.longest)


class Longline(Fixed):
    def __init__(self, knob: float) -> None:
        self.knob = knob
        self.history: History = []
        self.interval = next_interval(self.history, typical=knob, shortest=SHORTEST, longest=LONGEST)

    def visited(self, changed: bool) -> None:
        self.history = observe(self.history, self.interval, changed)
        self.interval = next_interval(self.history, typical=self.knob, shortest=SHORTEST, longest=LONGEST)


def make_web(count: int, exponent: float, redealt: bool, seed: int) -> list[Page]:
    random = Random(seed)
    rates = [(count / 2 / rank) ** exponent / MEDIAN_PERIOD for rank in range(1, count + 1)]
    return [
        Page(random.uniform(0, LONGEST), [(0, END / 2, early), (END / 2, END, late)], random.random())
        for early, late in zip(rates, random.sample(rates, count) if redealt else rates, strict=True)
    ]


def simulate(pages: list[Page], policy: Callable[[float], Fixed], knob: float) -> Result:
    fetches, fresh, delays = 0, 0.0, []
    for page in pages:
        schedule, random = policy(knob), Random(page.seed)
        now, changes, waited = page.first_fetch, 0.0, 0.0
        while now < END:
            last, now = now, now + schedule.interval
            fetches += now < END
            unchanged = 1.0
            for start, end, rate in page.rates:
                if start < now and last < end:
                    start, end = max(start, last), min(end, now)
                    expected = rate * (end - start)
                    fresh -= unchanged * math.expm1(-expected) / rate
                    unchanged *= math.exp(-expected)
                    changes += expected
                    waited += expected * (now - (start + end) / 2)
            schedule.visited(random.random() >= unchanged)
        delays.append((waited, changes))
    return Result(
        fetches,
        fresh=fresh / sum(END - page.first_fetch for page in pages),
        delay=sum(waited for waited, _ in delays) / sum(changes for _, changes in delays),
        page_delay=sum(waited / changes for waited, changes in delays) / len(delays),
    )


def calibrate(pages: list[Page], policy: Callable[[float], Fixed], knob: float, fetches: int) -> tuple[float, Result]:
    """Finds the knob that spends `fetches`, by the secant method on logarithms."""
    slope, result = -0.8, simulate(pages, policy, knob)
    for attempt in range(60):
        miss = math.log(result.fetches / fetches)
        if abs(miss) <= TOLERANCE * (1 + attempt // 5):  # the count is a little rough in the knob
            return knob, result
        step = min(max(-miss / slope, -1), 1)
        knob *= math.exp(step)
        result = simulate(pages, policy, knob)
        if abs(step) > 0.02:
            slope = min(max((math.log(result.fetches / fetches) - miss) / step, -1.5), -0.05)
    raise SystemExit(f"no knob spends {fetches} fetches: try more pages")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pages", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    print("zipf        budget  policy    knob (d)  fetches   fresh  delay a change (d)  delay a page (d)")
    losses = []
    for exponent, redealt in WEBS:
        pages = make_web(arguments.pages, exponent, redealt, arguments.seed)
        for days in BUDGETS:
            case = f"{exponent:<3} {'redealt' if redealt else '':7} {days:4} d"
            budget = days * DAY
            fixed = simulate(pages, Fixed, budget)
            rows = {
                "longline": calibrate(pages, Longline, budget * 0.7, fixed.fetches),
                "fixed": (budget, fixed),
                "nutch": calibrate(pages, partial(Nutch, start=budget), budget / 2, fixed.fetches),
            }
            for name, (knob, result) in rows.items():
                print(
                    f"{case}  {name:8} {knob / DAY:9.3f} {result.fetches:8} {result.fresh:7.2%}"
                    f" {result.delay / DAY:19.2f} {result.page_delay / DAY:17.2f}"
                )
                if result.fresh > rows["longline"][1].fresh:
                    losses.append(f"{name} at {' '.join(case.split())}")
    print(f"\nFresher than longline: {'; '.join(losses) or 'none'}. CPU time: {time.process_time():.0f} s.")


if __name__ == "__main__":
    main()
