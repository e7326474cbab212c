"""The commands for a corpus that keeps running: `up`, `beat`, `flower`, `serve` and `migrate`."""

import math
import sys
from typing import Annotated

from typer import Option

from longline.cli import options as opt
from longline.cli.output import print_lines, say
from longline.cli.running import stop_signals
from longline.db.schema import REVISION
from longline.errors import LonglineError
from longline.runtime.endpoint import listen, local_url
from longline.runtime.processes import Child, start_beat, start_flower
from longline.runtime.run import Run
from longline.settings.model import Settings

_IDLE_SECONDS = 0.25


def up(delay: opt.Delay = None, settings: opt.Settings = None, data: opt.Data = None) -> None:
    """Run the workers, the dispatcher, beat, Flower and WebSub's endpoint until stopped."""
    flags = opt.parse_flags(settings, delay)
    with (
        opt.open_corpus(data, flags, create=True) as servers,
        stop_signals() as stopped,
        Run(servers, flags, flower=True, beat=True, serve=True, patience=math.inf) as run,
    ):
        if not servers.settings().contact:
            say("Warning: `contact` is not set, so webmasters cannot reach you: `longline config set contact URL`")
        say(f"Working on {servers.where}. Flower is at {run.flower_url}")
        if servers.settings().callback_url:
            say(_serving(servers.settings()))
        trouble = None
        while not stopped.is_set():
            if not run.step(None):
                stopped.wait(_IDLE_SECONDS)
            if run.trouble and run.trouble != trouble:
                say(run.trouble)
            trouble = run.trouble


def flower(
    port: Annotated[int | None, Option(metavar="N", help="The port.  [default: 5555]")] = None, data: opt.Data = None
) -> None:
    """Show the workers, queues and tasks in Flower, on loopback."""
    with opt.open_corpus(data, opt.parse_flags([f"flower_port={port}"] if port is not None else [])) as servers:
        port = servers.settings().flower_port
        servers.redis.ping()
        child = start_flower(servers, port, None)
        _attend(child, "Flower", f"Flower is at http://127.0.0.1:{port}")


def beat(data: opt.Data = None) -> None:
    """Schedule recrawls, polls, subscriptions, PageRank and retention, for workers that run elsewhere."""
    with opt.open_corpus(data) as servers:
        servers.redis.ping()
        _attend(start_beat(servers, None), "Beat", f"Scheduling for {servers.where}")


def serve(
    address: Annotated[str | None, Option(metavar="IP", help="The address.  [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(metavar="N", help="The port.  [default: 8480]")] = None,
    data: opt.Data = None,
) -> None:
    """Receive what WebSub hubs push, for workers that run elsewhere."""
    from longline.web import server  # slow to import, and no other command needs it

    given = {"serve_address": address, "serve_port": port}
    flags = opt.parse_flags([f"{key}={value}" for key, value in given.items() if value is not None])
    with opt.open_corpus(data, flags) as servers, listen(servers.settings()) as listener:
        if not servers.settings().callback_url:
            say("Warning: WebSub is off until hubs can reach you: `longline config set callback_url URL`")
        print_lines([_serving(servers.settings())])
        sys.stdout.flush()
        server.serve(servers, listener)


def _serving(settings: Settings) -> str:
    public = f", which hubs must reach as {settings.callback_url}" if settings.callback_url else ""
    return f"Serving at {local_url(settings)}{public}"


def _attend(child: Child, name: str, greeting: str) -> None:
    try:
        print_lines([greeting])
        with stop_signals() as stopped:
            while not stopped.wait(_IDLE_SECONDS):
                if not child.alive:
                    raise LonglineError(f"{name} has stopped: {child.last_words()}")
    finally:
        child.kill()


def migrate(data: opt.Data = None) -> None:
    """Create the schema, or bring it up to date."""
    with opt.open_corpus(data, create=True, upgrade=True) as servers:
        servers.redis.ping()
        print_lines([f"{servers.where} has schema {REVISION}, the latest"])
