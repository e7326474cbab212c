"""The options that several commands share, and the corpus that they name."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from longline.cli.output import say
from longline.core.errors import UsageError
from longline.runtime.servers import Servers
from longline.state.batches import find_batches
from longline.state.settings.sources import Layers, local_layers

Data = Annotated[Path | None, Option(metavar="DIR", help="The data folder.  [default: ./longline-data]")]
AsJson = Annotated[bool, Option("--json", help="Give JSON.")]
Batches = Annotated[list[str] | None, Option("--batch", metavar="NAME", help="Only these batches.")]

Urls = Annotated[list[str] | None, Argument(metavar="[URL]...", help="Seeds.", show_default=False)]
SeedFiles = Annotated[list[str] | None, Option("--seeds", metavar="FILE", help="A list or table of seeds; - is stdin.")]

Delay = Annotated[float | None, Option(metavar="S", help="Seconds between requests to one host.  [default: 1]")]
Output = Annotated[Path | None, Option("-o", "--output", metavar="PATH", help="Export to this; - is stdout.")]
Format = Annotated[
    str | None,
    Option("--format", metavar="F", help="jsonl, csv, parquet, warc, text or markdown.  [default: by -o, or jsonl]"),
]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting, for this run.")]


def parse_flags(assignments: Sequence[str] | None, delay: float | None = None) -> dict[str, Any]:
    flags = Layers()
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set needs KEY=VALUE, not {assignment!r}")
        flags = flags.under({key.strip(): value}, "--set")
    return dict(flags.under({} if delay is None else {"delay": delay}, "--delay").values)


def open_corpus(
    data: Path | None, flags: dict[str, Any] | None = None, *, create: bool = False, upgrade: bool = False
) -> Servers:
    local = local_layers().located(data, None, None, "--data").under(flags or {}, "--set")
    if flags is not None:
        from longline.runtime.preflight import require_usable  # commands that only read start faster without it

        require_usable(local.settings)
    return Servers(local, create=create, upgrade=upgrade, notify=say, flags=flags)


def chosen_batches(servers: Servers, names: Sequence[str] | None) -> list[int] | None:
    with servers.engine.connect() as connection:
        return find_batches(connection, names or None)


def hand_down(context: Context) -> bool:
    """Gives a group's options to its subcommand. False if there is none."""
    if context.invoked_subcommand is not None:
        context.default_map = {context.invoked_subcommand: context.params}
    return context.invoked_subcommand is not None


def command_line(data: Path | None, *words: str) -> str:
    """A command to suggest, for the same corpus."""
    return shlex.join(["longline", *words, *(["--data", str(data)] if data else [])])
