"""The command `report`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from longline.cli import options as opt
from longline.cli.output import say
from longline.query.export.destination import STANDARD_OUTPUT, output_to, require_writable_file

_DEFAULT_FILE = Path("longline-report.html")


def report(
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="PATH", help=f"- is stdout.  [default: {_DEFAULT_FILE}, or stdout in a pipe]"),
    ] = None,
    batch: opt.Batches = None,
    rows: Annotated[int, Option(metavar="N", min=1, max=1000, help="The most rows of each list.")] = 50,
    data: opt.Data = None,
) -> None:
    """Write one HTML page of charts, top hosts, duplicates, traps and broken links."""
    from longline.query.report.facts import read_facts  # they load Jinja, which would slow --help
    from longline.query.report.report_page import write_report

    path = None if output in STANDARD_OUTPUT else output or (_DEFAULT_FILE if sys.stdout.isatty() else None)
    if path:
        require_writable_file(path)
    with opt.open_corpus(data) as servers:
        facts = read_facts(servers.engine, batch or None, rows)
    with output_to(path) as file:
        write_report(facts, file)
    if path:
        say(f"Wrote the report to {path}")
