"""The command `import`."""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from longline.cli import options as opt
from longline.cli.live_line import LiveLine
from longline.cli.output import print_json, print_lines, say, table
from longline.core.units import byte_size, count_of

if TYPE_CHECKING:
    from longline.runtime.archive_import import ImportProgress, ImportReport

_OUTCOMES = {
    "present": "stored as their page's latest answer",
    "older": "joined a page's history",
    "confirmations": "304s, which confirm a version",
    "held_back": "failures that replace no document",
    "files": "kept for replay, and no pages",
    "known": "already in the corpus",
    "auxiliary": "requests, metadata and the like",
    "damaged": "damaged",
}


def import_(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="WARC or WACZ; - is stdin.", readable=False)],
    batch: Annotated[
        str | None, Option("--batch", "--name", metavar="NAME", help="Into this batch.  [default: the file's name]")
    ] = None,
    settings: opt.Settings = None,
    as_json: opt.AsJson = False,
    data: opt.Data = None,
) -> None:
    """Take the captures in WARC and WACZ files into a batch, with their own dates. It sends no request."""
    from longline.pipeline.frontier.batch_order import BatchOrder
    from longline.pipeline.importing.parsers import Parsers
    from longline.runtime.archive_import import checked_archives, import_archives  # loads the parser

    (flags, of_batch), began = opt.parse_batch_flags(settings, None), time.monotonic()
    with (
        checked_archives([Path("/dev/stdin") if str(file) == "-" else file for file in files], batch) as archives,
        opt.open_corpus(data, flags, create=True) as servers,
        closing(Parsers()) as parsers,
        LiveLine() as line,
    ):

        def show(progress: "ImportProgress") -> None:
            if line.due():
                read = f"{byte_size(progress.bytes_read)} of {byte_size(progress.size)} read"
                line.update(
                    f"{read}, {progress.tally.total() + progress.damaged:,} of {progress.records:,} records done"
                )

        line.due()  # not at once, when there is nothing to say
        order = BatchOrder(name=batch, settings=of_batch)
        report = import_archives(servers, archives, order, parsers, show, lambda damage: line.say(f"Damaged: {damage}"))
    if as_json:
        print_json(report)
    else:
        print_lines(_described(report, time.monotonic() - began))
    if report.past_retention:
        say(
            f"{count_of(report.past_retention, 'version')} ended longer ago than the setting retention, "
            f"and will expire. To keep them: `{opt.command_line(data, 'config', 'set', 'retention', '100y')}`"
        )


def _described(report: "ImportReport", seconds: float) -> list[str]:
    from longline.pipeline.importing.tally import LeftOut

    into = f"into batch {report.batch}" if report.batch else "and found nothing to add"
    rows = [(getattr(report, name), words) for name, words in _OUTCOMES.items()]
    rows += [(count, f"left out as {name}: {LeftOut(name).meaning}") for name, count in report.left_out.items()]
    heading = f"Read {count_of(report.records, 'record')} in {seconds:.1f} s, {into}."
    return [heading, *table((row for row in rows if row[0]), "  ")]
