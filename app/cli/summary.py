"""Says what a crawl kept, what it did not and why, and what to type next."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from longline.cli.counts import breakdown, requisite_lines, run_counts
from longline.cli.options import command_line
from longline.cli.output import cell, table
from longline.cli.walls import WALLS_HEADING, wall_advice, wall_lines
from longline.core.batch import BatchRules
from longline.core.reasons import meaning_of
from longline.core.settings.batch_settings import NO_SETTINGS, for_batch
from longline.core.settings.model import Settings
from longline.core.units import count_of
from longline.plugins.active import uses_plugins
from longline.query.document_filters import NO_FILTERS
from longline.query.host_list import list_hosts
from longline.query.logins import failing_logins
from longline.query.outdated import count_outdated, unmatched_rules
from longline.query.plugin_faults import failing_plugins
from longline.query.progress import Progress, batch_progress, corpus_progress
from longline.query.render_advice import advice
from longline.query.requisite_status import count_requisites
from longline.query.seed_results import Seed, seeds_of
from longline.query.url_list import FAILING, list_urls
from longline.query.walls import standing_walls
from longline.runtime.servers import Servers
from longline.state import events
from longline.state.batches import pauses_of, settings_of

Ending = Literal["done", "interrupted", "out of time"]

_EXAMPLES = 5
_SEEDS_LOOKED_AT = 1000


class Outcome(NamedTuple):
    ending: Ending
    seconds: float
    counts: dict[str, int]  # of new, changed, unchanged, gone and failed pages


def summary(
    servers: Servers, rules: BatchRules | None, data: Path | None, outcome: Outcome, settings: Settings
) -> list[str]:
    ending, seconds, counts = outcome
    settings, batches = for_batch(settings, rules.settings if rules else NO_SETTINGS), [rules.id] if rules else None
    with servers.engine.connect() as connection:
        each = (for_batch(settings, own) for own in settings_of(connection, batches).values())
        progress = batch_progress(connection, rules.id) if rules else corpus_progress(connection)
        unrendered = advice(connection, rules.id if rules else None, servers.settings())
        failing = failing_plugins(connection, rules.id if rules else None) if any(map(uses_plugins, each)) else []
        unmatched = unmatched_rules(connection, rules.id if rules else None, _EXAMPLES + 1)
        walls = standing_walls(connection, batches)
        unheard = events.undelivered(connection, batches).values()
        paused = pauses_of(connection, batches)
        requisites = count_requisites(connection, rules.id) if rules and settings.archive else []
        logins = failing_logins(connection, batch=rules.id if rules else None)
    verb = {"done": "Finished in", "interrupted": "Interrupted after", "out of time": "Stopped by --max-time after"}[
        ending
    ]
    if ending == "done" and counts["failed"] == sum(counts.values()) > 0 and progress.stored:
        verb = "Every page failed, and the stored copies stay as they were, after"
    elif ending == "done" and _is_left(progress):
        verb = "Nothing more is due after"
    whose = f"Batch {rules.name}" if rules else "The corpus"
    lines = [f"{verb} {seconds:.1f} s. {whose} has {count_of(progress.stored, 'document')}.", *breakdown(progress)]
    lines += ["", f"This run: {run_counts(counts)}."]
    lines += requisite_lines(requisites)
    seeds = list(seeds_of(servers.engine, rules.id, _SEEDS_LOOKED_AT)) if rules else []
    moves = (f"{seed.url} has moved to {seed.moved_to}" for seed in seeds if seed.moved_to)
    lines += _section("Seeds that have moved, and are crawled at their new address:", moves)
    lines += _section("Seeds that gave no document:", (_seed_line(seed) for seed in seeds if _gave_nothing(seed)))
    if counts["failed"]:
        stale = list_urls(servers.engine, settings, NO_FILTERS.of_batches(batches), FAILING, None)
        title = "Pages whose stored copy stays, which `longline urls --state failing` lists:"
        lines += _section(title, (f"{one.url}: {cell(one.rule)}" for one in stale))
    lines += _section("Batches that are paused:", (f"{name}: {cell(why)}" for name, why in paused.items()))
    outbox = (f"{count_of(one.events, 'event')}: {cell(one.trouble or 'not tried yet')}" for one in unheard)
    lines += _section("Events that the next `crawl` or `up` will deliver:", outbox)
    lines += _section(WALLS_HEADING, wall_lines(walls))
    lines += _section("Logins that failed:", (f"{host}: {cell(trouble)}" for host, trouble in logins.items()))
    faults = (f"{cell(note)} (on {cell(url)}; {count_of(urls, 'URL')} in all)" for urls, url, note in failing)
    lines += _section("Plug-ins that failed:", faults)
    misses = (f"{cell(rule)}: on {count_of(pages, 'page')}, such as {cell(url)}" for rule, pages, url in unmatched)
    lines += _section("Site rules that matched nothing:", misses)
    if outdated := count_outdated(servers.engine, settings, NO_FILTERS.of_batches(batches)):
        command = command_line(data, "reprocess", *(["--batch", rules.name] if rules else []))
        lines += ["", f"{count_of(outdated, 'page')} had been read by other settings or rules: see `{command}`."]
    if ending == "done" and (
        _is_left(progress) or counts["failed"] or any(one["state"] == "queued" for one in requisites)
    ):
        waiting = paused_hosts(servers, batches)
        lines += _section("Hosts whose URLs must wait:", (one for one in waiting if one.split(": ")[0] not in logins))
    example = next((seed.url for seed in seeds if seed.reason != "bad_url"), "URL")
    steps = [*_next_steps(rules, data, progress, counts["failed"], example), *wall_advice(walls, data)]
    return [*lines, *unrendered, "", "Next:", *table(steps, "  ")]


def paused_hosts(servers: Servers, batches: list[int] | None) -> Iterator[str]:
    for host in list_hosts(servers.engine, servers.settings(), batches, paused=True):
        yield f"{host.host}: {count_of(host.queued, 'URL')} until {cell(host.paused_until)}, after {cell(host.trouble)}"


def _is_left(progress: Progress) -> bool:
    return progress.queued + progress.in_flight > 0


def _section(title: str, lines: Iterator[str]) -> list[str]:
    shown = [f"  {line}" for line in islice(lines, _EXAMPLES + 1)]
    return ["", title, *shown[:_EXAMPLES], *(["  and more"] if shown[_EXAMPLES:] else [])] if shown else []


def _gave_nothing(seed: Seed) -> bool:
    told_elsewhere = seed.final_reason in ("bad_url", "budget", "cancelled", "listing")
    return seed.final_state in ("skipped", "failed", "gone", "redirected") and not told_elsewhere


def _seed_line(seed: Seed) -> str:
    reason = seed.final_reason or seed.final_state
    if seed.final_state == "redirected":
        return f"{seed.url}: its redirects run in a circle"
    if seed.final_url == seed.url:
        return f"{seed.url}: {reason}" + (f" ({cell(seed.rule)})" if seed.rule else "")
    advice = "; crawl that URL if it is the site you mean" if reason == "scope" else ""
    return f"{seed.url} redirects to {seed.final_url}: {meaning_of(reason) or reason}{advice}"


def _next_steps(
    rules: BatchRules | None, data: Path | None, progress: Progress, failed: int, example: str
) -> Iterator[tuple[str, str]]:
    if _is_left(progress):
        yield (
            command_line(data, "crawl", *(["--name", rules.name] if rules else [])),
            "# go on; so does the same command",
        )
    if rules and rules.max_pages and progress.reasons.get("skipped", {}).get("budget"):
        yield command_line(data, "crawl", "--name", rules.name, "--max-pages", str(rules.max_pages * 2)), "# fetch more"
    if rules and failed > progress.reasons.get("failed", {}).get("http_404", 0):
        yield command_line(data, "batches", "retry", rules.name), "# try again what failed"
    if progress.stored or progress.duplicate:
        yield (
            command_line(data, "export", *(["--batch", rules.name] if rules else []), "-o", "pages.jsonl"),
            "# take the text",
        )
    yield command_line(data, "why", example), "# ask about any URL"
