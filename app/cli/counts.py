"""Counts of URLs, as tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from longline.cli.output import cell, table
from longline.core.reasons import meaning_of
from longline.core.runs import OUTCOMES
from longline.core.units import count_of
from longline.query.progress import Progress

_COUNTS = ("stored", "duplicate", "skipped", "failed", "queued")


def breakdown(progress: Progress) -> list[str]:
    rows: list[tuple[int, str, str, str]] = [(progress.stored, "stored", "", "")]
    for state in ("duplicate", "redirected", "skipped", "failed", "gone"):
        rows += [
            (count, state, reason, meaning_of(reason)) for reason, count in progress.reasons.get(state, {}).items()
        ]
    rows += [
        (count, state, "", "")
        for count, state in ((progress.in_flight, "in_flight"), (progress.queued, "queued"))
        if count
    ]
    return list(table(rows, "  "))


def requisite_lines(counts: Sequence[Mapping[str, Any]]) -> list[str]:
    kept = sum(one["count"] for one in counts if one["state"] == "stored")
    missing = [
        f"  {one['count']:,} {one['state']}{' (' + one['reason'] + ')' if one['reason'] else ''},"
        f" such as {cell(one['example'])}"
        for one in counts
        if one["state"] not in ("stored", "redirected")
    ]
    lacks = ["", "Requisites that the archive lacks:", *missing] if missing else []
    return [f"The archive keeps {count_of(kept, 'requisite')}.", *lacks] if counts else []


def run_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in OUTCOMES)


def run_table(runs: Iterable[Mapping[str, Any]]) -> Iterable[str]:
    rows = [
        (
            run["number"],
            run["kind"],
            run["started_at"],
            run["ended_at"],
            run["ending"] or "under way",
            *map(run.get, OUTCOMES),
        )
        for run in runs
    ]
    return table([("RUN", "KIND", "STARTED", "ENDED", "STATE", *map(str.upper, OUTCOMES)), *rows])


def batch_table(found: list[dict[str, Any]]) -> Iterable[str]:
    rows = [(batch["name"], batch["state"], *(batch["progress"][state] for state in _COUNTS)) for batch in found]
    return table([("BATCH", "STATE", *map(str.upper, _COUNTS)), *rows])
