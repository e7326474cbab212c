"""The command `reprocess`, and what other commands say of the pages that need it."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from longline.cli import options as opt
from longline.cli.live_line import LiveLine
from longline.cli.output import cell, print_json, print_lines, say
from longline.core.settings.batch_settings import split_flags
from longline.core.settings.controls import EVERY_HOST
from longline.core.units import count_of
from longline.query.filter_options import given_filters
from longline.runtime.servers import Servers


def reprocess(
    batch: opt.Batches = None,
    host: Annotated[list[str] | None, Option("--host", metavar="HOST", help="Only this host's pages.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say how many would change.")] = False,
    settings: opt.Settings = None,
    as_json: opt.AsJson = False,
    data: opt.Data = None,
) -> None:
    """Read stored pages again with the present extractor, site rules and plug-ins. It sends no request."""
    from longline.runtime import reprocess as reprocessing  # loads the parser, which would slow --help
    from longline.runtime.crawl_loop import CrawlLoop

    flags, filters, began = opt.parse_flags(settings), given_filters({"host": host}), time.monotonic()
    flags, reading = split_flags(flags)
    with opt.open_corpus(data, flags) as servers:
        opt.tell_who_keeps(servers, reading, "for its later visits")
        filters = filters.of_batches(opt.chosen_batches(servers, batch))
        with CrawlLoop(servers, flags, workers=servers.private) as run, LiveLine() as line:
            told = None
            for report, trouble in reprocessing.reprocess(servers, run.tend, filters, reading, dry_run):
                if trouble and trouble != told:
                    line.say(trouble)
                told = trouble
                if report.outdated and line.due():
                    line.update(
                        f"{report.read + report.left:,} of {report.outdated:,} read, {report.changed:,} changed"
                    )
    if as_json:
        print_json(report)
    elif not report.outdated:
        print_lines(["Nothing to do: no stored page was read another way than it would be now."])
    else:
        changed = f"{report.changed:,} {'would change' if dry_run else 'changed'}"
        lines = [f"Read {count_of(report.read, 'page')} again in {time.monotonic() - began:.1f} s: {changed}."]
        if report.left:
            lines.append(f"{count_of(report.left, 'page')} could not be read, and stayed as before:")
        print_lines([*lines, *(f"  {cell(trouble)}" for trouble in report.troubles)])


def tell_of_outdated(servers: Servers, data: Path | None, pattern: str = EVERY_HOST) -> None:
    """After a change of what shapes documents, on the hosts of a pattern."""
    from longline.query.outdated import count_left_behind  # loads the parser

    if pages := count_left_behind(servers.engine, servers.settings.refresh(), pattern):
        command = opt.command_line(data, "reprocess", *([] if pattern.startswith("*") else ["--host", pattern]))
        say(f"That leaves {count_of(pages, 'stored page')} behind: `{command}` reads them again, with no request.")
