"""Runs a crawl in the foreground: until it is done, out of time or interrupted."""

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from longline.cli.batch_order import Order
from longline.cli.export import write_export
from longline.cli.live_line import LiveLine
from longline.cli.option_groups import RunFlags
from longline.cli.options import open_corpus
from longline.cli.output import print_lines, reader_may_leave, say
from longline.cli.stop_signals import stop_signals
from longline.cli.summary import Ending, Outcome, summary
from longline.core.durations import seconds_of
from longline.core.runs import OUTCOMES
from longline.pipeline.stage import OUTAGES
from longline.query.export.export_plan import ExportPlan, plan_export
from longline.query.progress import Progress, overview
from longline.runtime.crawl_loop import CrawlLoop
from longline.runtime.preflight import require_usable
from longline.runtime.servers import Servers
from longline.state.db.engine import database_time
from longline.state.runs import counts_since, of_batch
from longline.state.settings.sources import Layers

_RATE_SECONDS = 20


@dataclass(frozen=True)
class Job:
    data: Path | None
    max_time: float
    flower: bool
    export: ExportPlan | None


def checked_job(data: Path | None, run: RunFlags) -> Job:
    export = plan_export(run.output, run.format) if run.output or run.format is not None else None
    seconds = math.inf if run.max_time is None else seconds_of(run.max_time, "--max-time")
    return Job(data, seconds, run.flower, export)


def run_job(job: Job, order: Order) -> None:
    require_usable(Layers(order.batch_flags).settings)  # before a data folder is made
    with open_corpus(job.data, order.flags, create=order.spool.first_url is not None) as servers:
        _run(servers, job, order)


def _run(servers: Servers, job: Job, order: Order) -> None:
    # The workers load while the seeds go in.
    with CrawlLoop(servers, order.flags, order.batch_flags, flower=job.flower) as run:
        rules = order.place(servers)
        batch_id, batches = (rules.id, [rules.id]) if rules else (None, None)
        if rules:
            run.work_on(rules.id)
        counted = _counter(servers, batches, order)
        say(f"Crawling {f'batch {rules.name}' if rules else 'what is queued'} into {servers.where}")
        if run.flower_greeting:
            say(run.flower_greeting)
        began = time.monotonic()
        with stop_signals() as stopped:
            with _ProgressLine(servers, batch_id) as meter:
                while (busy := run.step(batches)) and not stopped.is_set():
                    meter.show(run.trouble)
                    if time.monotonic() - began > job.max_time:
                        break
            settings = servers.settings()  # its flags end with the run
            seconds = time.monotonic() - began
            if not stopped.is_set():
                run.deliver_events(batches, stopped)
            run.close()
    ending: Ending = "done" if not busy else "interrupted" if stopped.is_set() else "out of time"
    lines = summary(servers, rules, job.data, Outcome(ending, seconds, counted()), settings)
    if job.export and job.export.path is None:
        for line in lines:
            say(line, aligned=True)
    else:
        with reader_may_leave():
            print_lines(lines)
    if job.export and ending == "interrupted":
        say("Nothing was exported, as the crawl was interrupted.")
        raise KeyboardInterrupt
    if job.export:
        write_export(servers, batches, job.export)


def _counter(servers: Servers, batches: list[int] | None, order: Order) -> Callable[[], dict[str, int]]:
    """Gives what this command has added to the batches' runs. With seeds, it has just begun one of its own."""
    with servers.engine.connect() as connection:
        began = database_time(connection)
        before = counts_since(connection, batches, began) if order.is_for_all else dict.fromkeys(OUTCOMES, 0)
        since = min([began, *(run.started_at for run in of_batch(connection, batches[0])[-1:])]) if batches else began

    def counted() -> dict[str, int]:
        with servers.engine.connect() as connection:
            now = counts_since(connection, batches, since)
        return {outcome: now[outcome] - before[outcome] for outcome in OUTCOMES}

    return counted


class _ProgressLine(LiveLine):
    def __init__(self, servers: Servers, batch_id: int | None) -> None:
        super().__init__()
        self._servers = servers
        self._batch_id = batch_id
        self._began = time.monotonic()
        self._samples: deque[tuple[float, int]] = deque()
        self._trouble: str | None = None

    def show(self, trouble: str | None) -> None:
        if trouble and trouble != self._trouble:
            self.say(trouble)
        self._trouble = trouble
        if self.due():
            with suppress(*OUTAGES), self._servers.engine.connect() as connection:
                counts = overview(connection)
                progress = counts.batches[self._batch_id] if self._batch_id else counts.corpus
                self.update(self._line(progress))

    def _line(self, progress: Progress) -> str:
        now = time.monotonic()
        self._samples.append((now, progress.stored + progress.duplicate + progress.redirected + progress.failed))
        while now - self._samples[0][0] > _RATE_SECONDS:
            self._samples.popleft()
        (then, before), (_, after) = self._samples[0], self._samples[-1]
        rate = (after - before) / (now - then) if now > then else 0.0
        minutes, seconds = divmod(int(now - self._began), 60)
        return (
            f"{minutes}:{seconds:02} {progress.stored:,} stored, {progress.queued + progress.in_flight:,} to go, "
            f"{progress.duplicate:,} duplicate, {progress.skipped:,} skipped, "
            f"{progress.failed + progress.gone:,} failed, "
            f"{max(rate, 0):.{0 if rate >= 10 else 1}f} pages/s"
        )
