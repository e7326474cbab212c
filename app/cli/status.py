"""The command `status`: once, or again and again on a terminal or in a pipe."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from typer import Option

from longline.cli import options as opt
from longline.cli.live_line import is_terminal
from longline.cli.output import print_json, print_lines, reader_may_leave
from longline.cli.status_view import live_lines, still_lines
from longline.core.errors import LonglineError, UsageError
from longline.core.plain_text import plain
from longline.query.status.record import as_record
from longline.query.status.sample import Sample
from longline.query.status.watcher import Watcher
from longline.runtime.servers import Servers

_DEFAULT_INTERVAL = 2.0
_TIMEOUT = 20.0
_WATCH_TIMEOUT = 5.0


def status(
    watch: Annotated[bool, Option("--watch", help="Keep showing it, until Ctrl-C.")] = False,
    interval: Annotated[float | None, Option(metavar="S", help="Seconds between samples.  [default: 2]")] = None,
    as_json: opt.AsJson = False,
    data: opt.Data = None,
) -> None:
    """Show how far the crawl has come, how fast it goes, and what holds it back."""
    if interval is not None and not watch:
        raise UsageError("--interval is for --watch")
    if interval is not None and not 0.1 <= interval <= 86_400:
        raise UsageError(f"--interval must be from 0.1 to 86,400 seconds, not {interval:g}")
    with opt.open_corpus(data) as servers:
        if watch:
            with Watcher(servers, _WATCH_TIMEOUT) as watcher, suppress(KeyboardInterrupt):
                _keep_showing(servers.where, _samples(watcher, interval or _DEFAULT_INTERVAL), as_json)
        else:
            _show_once(servers, as_json)


def _show_once(servers: Servers, as_json: bool) -> None:
    with Watcher(servers, _TIMEOUT) as watcher:
        sample = watcher.sample()
    with reader_may_leave():
        if as_json:
            print_json(as_record(servers.where, sample))
        elif sample.crawl:
            print_lines(still_lines(servers.where, sample, sample.crawl))
    if sample.outages:
        raise LonglineError("; ".join(map(str, sample.outages)))


def _samples(watcher: Watcher, interval: float) -> Iterator[Sample]:
    while True:
        began = time.monotonic()
        yield watcher.sample()
        spent = time.monotonic() - began
        time.sleep(max(interval - spent, min(interval, spent)))  # a slow server gets a rest


def _keep_showing(where: str, samples: Iterator[Sample], as_json: bool) -> None:
    if as_json:
        for sample in samples:
            print_json(as_record(where, sample))
            sys.stdout.buffer.flush()
    elif is_terminal(sys.stdout):
        _redraw(where, samples)
    else:
        for sample in samples:
            print_lines([*live_lines(where, sample), "", "-" * 40])


def _redraw(where: str, samples: Iterator[Sample]) -> None:
    from rich.live import Live  # slow to import
    from rich.text import Text

    with Live(auto_refresh=False) as screen:
        for sample in samples:
            screen.update(Text("\n".join(map(plain, live_lines(where, sample)))), refresh=True)
