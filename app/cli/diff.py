"""The `diff` command."""

import os
import sys
from typing import Annotated

from typer import Argument, Option, style

from longline.cli import options as opt
from longline.cli.output import cell, print_json, print_lines, say
from longline.core.plain_text import plain
from longline.query.difference import MARKS, Difference, difference, given_span
from longline.query.text_diff import Line

_COLOURS = {"removed": "red", "added": "green", "skipped": "cyan"}


def diff(
    url: Annotated[str, Argument(metavar="URL", show_default=False)],
    first: Annotated[
        str | None, Option("--from", metavar="DATE", help="As it was then.  [default: before its last change]")
    ] = None,
    last: Annotated[str | None, Option("--to", metavar="DATE", help="As it was then.  [default: now]")] = None,
    as_json: opt.AsJson = False,
    data: opt.Data = None,
) -> None:
    """Show what changed in a page's text."""
    start, end = given_span(first, last)
    with opt.open_corpus(data) as servers, servers.engine.connect() as connection:
        found = difference(connection, servers.settings().storage, url, start, end)
    old, new = found.old, found.new
    if as_json:
        sides = {name: {"url": one.url, "fetched_at": one.fetched_at} for name, one in (("old", old), ("new", new))}
        print_json(sides | {"changed": found.changed, "removed": found.removed, "added": found.added})
    elif found.changed:
        print_lines([f"--- {old.url}  {cell(old.fetched_at)}", f"+++ {new.url}  {cell(new.fetched_at)}"])
        coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        for line in found._lines:
            print(_in_colour(line) if coloured else plain(MARKS[line.kind] + line.text))
        sys.stdout.flush()
    else:
        say(_why_nothing(found, between_dates=start is not None, until=end is not None))
    if ending := found._ended_by:
        state = f"redirects to {ending.redirects_to}" if ending.redirects_to else f"has the state {ending.state}"
        say(f"Since {cell(ending.fetched_at)} it {state}.")


def _in_colour(line: Line) -> str:
    parts = [(MARKS[line.kind], False), *line.parts]
    return "".join(style(plain(text), _COLOURS.get(line.kind), reverse=differs or None) for text, differs in parts)


def _why_nothing(found: Difference, *, between_dates: bool, until: bool) -> str:
    url, fetched = found.new.url, cell(found.old.fetched_at)
    if between_dates:
        return f"No change: at both times {url} had the text that was fetched {fetched}."
    return f"Nothing to compare: {url} has only one version of its text{' up to then' * until}, fetched {fetched}."
