"""The command `status`."""

from typing import Annotated

from typer import Option

from longline.cli import options as opt
from longline.cli import status_screen
from longline.core.errors import UsageError

_USUAL_INTERVAL = 2.0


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
            status_screen.show_until_stopped(servers, interval or _USUAL_INTERVAL, as_json)
        else:
            status_screen.show_once(servers, as_json)
