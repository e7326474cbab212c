"""The command `publish`, and what the commands that erase say of published tables."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from longline.cli import options as opt
from longline.cli.live_line import LiveLine
from longline.cli.output import print_json, print_lines, say
from longline.core.durations import seconds_of
from longline.core.errors import LonglineError, UsageError
from longline.core.units import byte_size, count_of
from longline.state.connections import SERVER_ERRORS, explained

if TYPE_CHECKING:
    from longline.runtime.crawl_loop import CrawlLoop
    from longline.runtime.publishing.rounds import PublishReport

_EVERY = "10m"
_NAP_SECONDS = 0.2


def publish(
    destination: Annotated[str, Argument(metavar="DEST", help="A folder, or s3://BUCKET/PREFIX.")],
    follow: Annotated[bool, Option("--follow", help="Keep the tables current until stopped.")] = False,
    every: Annotated[
        str | None, Option(metavar="TIME", help=f"With --follow, the time between rounds [default: {_EVERY}].")
    ] = None,
    grace: Annotated[
        str | None, Option(metavar="TIME", help="How long replaced files stay for their readers [default: 1h].")
    ] = None,
    skip_damaged: Annotated[bool, Option("--skip-damaged", help="Leave out pages that cannot be read.")] = False,
    forget: Annotated[bool, Option("--forget", help="Stop noting changes for DEST. Its files stay.")] = False,
    settings: opt.Settings = None,
    as_json: opt.AsJson = False,
    data: opt.Data = None,
) -> None:
    """Keep Parquet tables of documents, captures and links in a folder or bucket, for DuckDB or Spark."""
    from longline.runtime.crawl_loop import CrawlLoop  # these load Celery, which would slow --help
    from longline.runtime.publishing import rounds

    if every is not None and not follow:
        raise UsageError("--every needs --follow")
    if forget and (follow or skip_damaged or as_json or grace is not None):
        raise UsageError("--forget publishes nothing, and goes with no option that is for a round")
    pause = seconds_of(_EVERY if every is None else every, "--every")
    kept, flags = seconds_of(rounds.GRACE if grace is None else grace, "--grace"), opt.parse_flags(settings)
    with opt.open_corpus(data, flags) as servers, ExitStack() as workers, LiveLine() as line:
        if forget:
            print_lines([f"Forgot the tables in {rounds.forget(servers, destination)}. Their files are still there."])
            return
        loops: list[CrawlLoop] = []

        def tend() -> None:
            if not loops:
                loops.append(workers.enter_context(CrawlLoop(servers, flags, workers=servers.private)))
            loops[0].tend()

        def show(urls: int) -> None:
            if line.due() and urls:
                line.update(f"{count_of(urls, 'URL')} written")

        def one_round(even_if_idle: bool) -> None:
            began, progress = time.monotonic(), rounds.Progress(tend, line.say, show)
            report = rounds.publish(servers, destination, progress, grace=kept, skip_damaged=skip_damaged)
            if even_if_idle or report.files_written or report.files_deleted or report.urls:
                line.clear()
                print_json(report) if as_json else print_lines(_in_words(report, time.monotonic() - began))
                sys.stdout.flush()

        one_round(True)
        if follow:
            _follow(lambda: one_round(False), loops, pause, line)


def _follow(one_round: Callable[[], None], loops: Sequence["CrawlLoop"], pause: float, line: LiveLine) -> None:
    """A round that fails is tried again at the next."""
    while True:
        due = time.monotonic() + max(pause, _NAP_SECONDS)
        while time.monotonic() < due:
            time.sleep(_NAP_SECONDS)
            with suppress(LonglineError, *SERVER_ERRORS):  # the round will tell of it
                for loop in loops:  # another command may have come to rely on our workers
                    loop.tend()
        try:
            with explained():
                one_round()
        except LonglineError as error:
            line.say(f"longline: {error}")


def _in_words(report: "PublishReport", seconds: float) -> list[str]:
    rows = ", ".join(f"{count:,} {table}" for table, count in report.rows.items())
    lines = [f"Round {report.round} in {report.destination}: {rows}."]
    if report.files_written:
        files = f"{count_of(report.files_written, 'file')} ({byte_size(report.bytes_written)})"
        lines.append(f"Wrote {files} for {count_of(report.urls, 'URL')} in {seconds:.1f} s.")
    else:
        lines.append("Nothing new to write.")
    if report.damaged:
        lines.append(f"Pages left out as damaged or lost: {report.damaged:,}. `longline verify` lists them.")
    if report.files_deleted:
        lines.append(f"Deleted {count_of(report.files_deleted, 'old file')}.")
    if report.files_waiting:
        lines.append(f"Kept {count_of(report.files_waiting, 'old file')} for readers, until --grace has passed.")
    return lines


def tell_of_tables(destinations: Sequence[str], data: Path | None, dry_run: bool) -> None:
    """For the commands that erase pages."""
    for destination in destinations:
        command = opt.command_line(data, "publish", destination, "--grace", "0")
        if dry_run:
            say(f"The tables in {destination} would need a round of `publish` to lose it too.")
        else:
            say(f"The tables in {destination} may still hold what was erased: `{command}` removes it now.")
