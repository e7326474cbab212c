"""The commands that look after stored bytes: `verify` and `hold-files`."""

import os
import subprocess
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from longline.cli import options as opt
from longline.cli.live_line import LiveLine
from longline.cli.output import cell, print_json, print_lines, reader_may_leave, say
from longline.core.errors import LonglineError
from longline.core.units import count_of
from longline.state.warc.holds import files_held

if TYPE_CHECKING:
    from longline.query.verify.check import Checked, VerifyReport

_LINES = 20  # of each list; --json has more


def verify(
    requeue: Annotated[
        bool, Option("--requeue", help="Write damaged records off, and queue their pages to be fetched again.")
    ] = False,
    force: Annotated[
        bool, Option("--force", help="With --requeue: even if all the files of a folder or bucket are missing.")
    ] = False,
    as_json: opt.AsJson = False,
    data: opt.Data = None,
) -> None:
    """Check the database against the WARC files, and recompute their digests. Exits with 1 on damage."""
    from longline.query.verify import check

    line = LiveLine()
    line.due()  # a quick check shows no progress

    def show(checked: "Checked") -> None:
        if line.due():
            share = min(checked.bytes / max(checked.total_bytes, 1), 1)
            files = f"{share:.0%}: {count_of(checked.records, 'record')}, {checked.bytes / 1e6:,.0f} MB"
            line.update(f"Checking the table {checked.table}" if checked.table else files)

    with opt.open_corpus(data) as servers, line:
        report = check.verify(servers.engine, servers.settings(), requeue=requeue, force=force, progress=show)
    with reader_may_leave():  # the exit code must still tell of damage
        if as_json:
            print_json(report)
        else:
            print_lines(_in_words(report))
    for trouble in report.troubles:
        say(f"longline: {trouble}")
    if not (report.clean or requeue):
        mend = opt.command_line(data, "verify", "--requeue")
        say(f"Put the files back from a backup if you have one. If not, `{mend}` has the pages fetched again.")
    elif report.waiting or report.requeued:
        say(f"Running workers fetch the queued pages; without any, run `{opt.command_line(data, 'crawl')}`.")
    if not report.clean:
        raise Exit(1)


def _in_words(report: "VerifyReport") -> Iterator[str]:
    yield (
        f"Checked {count_of(report.records, 'record')} in {count_of(report.files, 'WARC file')}, "
        f"{count_of(report.bytes, 'byte')}."
    )
    for found in report.findings[:_LINES]:
        place = found.file and (found.file if found.offset is None else f"{found.file} at byte {found.offset}")
        yield f"  {found.kind}: " + ": ".join(cell(part) for part in (found.url, place, found.detail) if part)
    yield from _and_more(sum(report.damage.values()))
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in report.damage.items())
    yield "No damage." if report.clean else f"Damage to {count_of(report.damaged_pages, 'page')}: {kinds}."
    if report.requeued:
        yield f"Queued {count_of(report.requeued, 'page')} again."
    elif report.waiting:
        yield f"Waiting to be fetched again: {count_of(report.waiting, 'page')}."
    if report.healed:
        yield f"Healed after earlier damage: {count_of(report.healed, 'version')}."
    if report.lost:
        yield f"Lost for good: {count_of(report.lost, 'version')}."
        yield from (f"  {cell(lost.url)} of {cell(lost.fetched_at)}: {lost.why}" for lost in report.losses[:_LINES])
        yield from _and_more(report.lost)
    if report.unknown:
        yield f"Unknown to the database, and left alone: {count_of(report.unknown, 'WARC file')}."
        yield from (f"  {cell(label)}" for label in report.unknown_files[:_LINES])
        yield from _and_more(report.unknown)


def _and_more(count: int) -> Iterator[str]:
    if count > _LINES:
        yield f"  and {count - _LINES:,} more"


def hold_files(
    command: Annotated[list[str], Argument(metavar="-- COMMAND...", show_default=False)],
    data: opt.Data = None,
) -> None:
    """Run a backup command while no WARC file is rewritten or deleted. It gets $LONGLINE_DATABASE_URL."""
    with opt.open_corpus(data) as servers, files_held(servers.engine):
        database_url = servers.database_url.replace("postgresql+psycopg2:", "postgresql:", 1)
        urls = {"LONGLINE_DATABASE_URL": database_url, "LONGLINE_REDIS_URL": servers.redis_url}
        try:
            code = subprocess.run(command, env=os.environ | urls, check=False).returncode
        except OSError as error:
            raise LonglineError(f"cannot run {command[0]}: {error.strerror}") from None
    raise Exit(code if code >= 0 else 128 - code)
