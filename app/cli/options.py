"""The options that several commands share, and the corpus that they name."""

import shlex
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from longline.cli.output import say
from longline.core.errors import UsageError
from longline.core.settings.batch_settings import DEFAULT, given_settings, split_flags
from longline.runtime.servers import Servers
from longline.state.batches import find_batches, with_other_values
from longline.state.settings.sources import Layers, local_layers

_KEEPERS_SHOWN = 10

Data = Annotated[Path | None, Option(metavar="DIR", help="The data folder.  [default: ./longline-data]")]
AsJson = Annotated[bool, Option("--json", help="Give JSON.")]
Batches = Annotated[list[str] | None, Option("--batch", metavar="NAME", help="Only these batches.")]

Urls = Annotated[list[str] | None, Argument(metavar="[URL]...", help="Seeds.", show_default=False)]
SeedFiles = Annotated[list[str] | None, Option("--seeds", metavar="FILE", help="A list or table of seeds; - is stdin.")]

Delay = Annotated[float | None, Option(metavar="S", help="Seconds between requests to one host.  [default: 1]")]
Output = Annotated[Path | None, Option("-o", "--output", metavar="PATH", help="Export to this; - is stdout.")]
Format = Annotated[
    str | None,
    Option(
        "--format", metavar="F", help="jsonl, csv, parquet, warc, wacz, text or markdown.  [default: by -o, or jsonl]"
    ),
]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting.")]


def parse_flags(assignments: Sequence[str] | None, delay: float | None = None) -> dict[str, Any]:
    flags = Layers()
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set needs KEY=VALUE, not {assignment!r}")
        flags = flags.under({key.strip(): value}, "--set")
    return dict(flags.under({} if delay is None else {"delay": delay}, "--delay").values)


def open_corpus(
    data: Path | None,
    flags: dict[str, Any] | None = None,
    *,
    create: bool = False,
    upgrade: bool = False,
    pool_size: int = 10,
) -> Servers:
    local = local_layers().located(data, None, None, "--data").under(flags or {}, "--set")
    if flags is not None:
        from longline.runtime.preflight import require_usable  # commands that only read start faster without it

        require_usable(local.settings)
    return Servers(local, create=create, upgrade=upgrade, notify=say, pool_size=pool_size, flags=flags)


def parse_batch_flags(assignments: Sequence[str] | None, delay: float | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of the corpus, and those of a batch."""
    taken_away = {
        key.strip() for key, _, value in (one.partition("=") for one in assignments or ()) if value == DEFAULT
    }
    rest = [one for one in assignments or () if one.partition("=")[0].strip() not in taken_away]
    flags, of_batch = split_flags(parse_flags(rest, delay))
    return flags, given_settings(dict.fromkeys(taken_away, DEFAULT), "--set KEY=default") | of_batch


def tell_who_keeps(servers: Servers, given: Mapping[str, Any], when: str = "") -> None:
    """Of values that were given for all batches."""
    with servers.engine.connect() as connection:
        found = with_other_values(connection, given)
    for name, keys in islice(found.items(), _KEEPERS_SHOWN):
        say(f"Batch {name} keeps its own {', '.join(keys)} {when}".strip())
    if len(found) > _KEEPERS_SHOWN:
        say(f"So do {len(found) - _KEEPERS_SHOWN:,} more batches")
    if found:
        say(f"`longline seed --name NAME --set {next(iter(found.values()))[0]}=default` takes a batch's own value away")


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
