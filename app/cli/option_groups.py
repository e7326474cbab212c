"""The options of a batch and of a run, which `crawl`, `demo` and `seed` take whole."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from inspect import Signature, signature
from typing import Annotated, Any

from typer import Option

from longline.cli import options as opt


@dataclass(frozen=True)
class BatchFlags:
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The batch's name. The same name resumes it.")
    ] = None
    scope: Annotated[
        str | None,
        Option(metavar="prefix|host|domain|any", help="Stay in the seeds' folders, hosts or domains.  [default: host]"),
    ] = None
    include: Annotated[list[str] | None, Option(metavar="RE", help="Follow only links that match one of these.")] = None
    exclude: Annotated[list[str] | None, Option(metavar="RE", help="Follow no link that matches.")] = None
    max_pages: Annotated[int | None, Option(metavar="N", help="Fetch at most this many pages.")] = None
    max_pages_per_host: Annotated[
        int | None, Option(metavar="N", help="Fetch at most this many pages of each host.")
    ] = None
    max_depth: Annotated[
        int | None, Option(metavar="N", help="Follow links this far from the seeds, which are at 0.")
    ] = None
    priority: Annotated[int | None, Option(metavar="N", help="Batches with higher numbers go first.  [default: 0]")] = (
        None
    )
    topic: Annotated[str | None, Option(metavar="WORDS", help="Follow the links that are about this first.")] = None
    recrawl: Annotated[
        str | None, Option(metavar="RULE", help="adaptive, never, an interval such as 6h, or cron and a time zone.")
    ] = None
    max_age: Annotated[str | None, Option(metavar="AGE", help="Fetch again what is older, such as 12h or 7d.")] = None
    archive: Annotated[
        bool | None, Option("--archive/--no-archive", help="Also keep what the pages need to be shown, for replay.")
    ] = None
    new: Annotated[bool, Option("--new", help="Refuse to resume a batch that exists.")] = False
    on_done: Annotated[str | None, Option(metavar="URL", help="Post an event here as each run ends.")] = None
    on_change: Annotated[str | None, Option(metavar="URL", help="Post an event here as documents change.")] = None
    delay: opt.Delay = None
    settings: opt.Settings = None


@dataclass(frozen=True)
class RunFlags:
    max_time: Annotated[str | None, Option(metavar="S", help="Stop after this long, such as 90 or 10m.")] = None
    flower: Annotated[bool, Option("--flower", help="Show the workers in Flower, on loopback.")] = False
    output: opt.Output = None
    format: opt.Format = None


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of each parameter that is a dataclass, as options of the command's own."""
    own = signature(command).parameters
    groups: dict[str, Any] = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}

    @wraps(command)
    def spread(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    parts = (signature(groups[name]).parameters.values() if name in groups else [own[name]] for name in own)
    flat = [each.replace(kind=each.KEYWORD_ONLY) for part in parts for each in part]
    spread.__signature__ = Signature(flat)  # type: ignore[attr-defined]
    spread.__annotations__ = {each.name: each.annotation for each in flat}
    return spread
