"""Lays out column charts. Places are percentages, so a chart fits any width while its text keeps its size."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from longline.core.units import duration, short_number
from longline.query.report.distributions import DEEPEST, RESPONSE_EDGES, Columns, ResponseTimes, Timeline

STATES = ("stored", "unchanged", "duplicate", "redirected", "skipped", "failed", "gone")
_LEAST_SLOTS = 8  # so that a lone column does not fill the chart
_GRID_LINES = 4
_TIME_LABELS = 7
_LEAST_HEIGHT = 0.6  # a count that is not zero can be seen


@dataclass(frozen=True)
class Bar:
    series: str
    x: float
    y: float
    height: float
    tip: str


@dataclass(frozen=True)
class Label:
    place: float
    text: str
    minor: bool = False  # a narrow screen leaves it out


@dataclass(frozen=True)
class Chart:
    width: float  # of a column
    bars: list[Bar]
    grid: list[Label]
    labels: list[Label]
    series: list[str]
    rows: list[tuple[str, list[int]]]  # the same numbers, for a table


def time_chart(timeline: Timeline, order: Sequence[str] = STATES) -> Chart:
    moments = [timeline.start + place * timeline.step for place in range(len(timeline.columns))]
    if timeline.step < timedelta(minutes=1):
        short, full = "%H:%M:%S", "%Y-%m-%d %H:%M:%S"
    elif timeline.step < timedelta(days=1):
        short, full = "%H:%M" if moments[-1] - moments[0] < timedelta(days=1) else "%d %b %H:%M", "%Y-%m-%d %H:%M"
    else:
        short, full = "%d %b" if moments[-1] - moments[0] < timedelta(days=365) else "%b %Y", "%Y-%m-%d"
    every = math.ceil(max(len(moments), _LEAST_SLOTS) / _TIME_LABELS)
    places = range(0, max(len(moments) - every // 2, 1), every)  # a label at the very end would stick out
    labels = [(place + 0.5, f"{moments[place]:{short}}") for place in places]
    return _chart(timeline.columns, [f"{moment:{full}}" for moment in moments], labels, order, crowded=True)


def depth_chart(columns: Columns) -> Chart:
    names = [f"{depth}+" if depth == DEEPEST else str(depth) for depth in range(len(columns))]
    labels = [(depth + 0.5, name) for depth, name in enumerate(names)][:: 2 if len(names) > 14 else 1]
    return _chart(columns, [f"depth {name}" for name in names], labels, STATES, crowded=False)


def response_chart(times: ResponseTimes) -> Chart:
    edges = [duration(edge) for edge in RESPONSE_EDGES]
    names = [f"under {edges[0]}", *map("{} to {}".format, edges, edges[1:]), f"{edges[-1]} or more"]
    labels = [(place + 1.0, edge) for place, edge in enumerate(edges)][::3]
    return _chart([Counter(responses=count) for count in times.counts], names, labels, ["responses"], crowded=False)


def _chart(
    columns: Columns, names: list[str], labels: list[tuple[float, str]], order: Sequence[str], *, crowded: bool
) -> Chart:
    slot = 100 / max(len(columns), _LEAST_SLOTS)
    tallest = max(column.total() for column in columns)
    step = _round_step(tallest / _GRID_LINES)
    top = step * math.ceil(tallest / step)
    series = [name for name in order if any(column[name] for column in columns)]
    bars = []
    for place, (name, column) in enumerate(zip(names, columns, strict=True)):
        y = 100.0
        for state in filter(column.get, series):
            height = max(100 * column[state] / top, _LEAST_HEIGHT)
            y -= height
            bars.append(Bar(state, (place + 0.1) * slot, y, height, f"{name}: {column[state]:,} {state}"))
    return Chart(
        0.8 * slot,
        bars,
        [Label(100 - 100 * count / top, short_number(count)) for count in range(0, top + 1, step)],
        [Label(place * slot, text, crowded and number % 2 == 1) for number, (place, text) in enumerate(labels)],
        series,
        [(name, [column[s] for s in series]) for name, column in zip(names, columns, strict=True) if column.total()],
    )


def _round_step(least: float) -> int:
    """The first of 1, 2, 5, 10, 20… that is no less."""
    power: int = 10 ** math.floor(math.log10(max(least, 1)))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
