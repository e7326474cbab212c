"""The command `traps`."""

from typing import Annotated

from typer import Argument, Context, Typer

from longline.cli import options as opt
from longline.cli.output import print_lines, print_listing
from longline.content.seeds.seed_arguments import given_host
from longline.core.units import count_of
from longline.pipeline.frontier.trap_cuts import lift, list_traps
from longline.state.db.engine import transact

traps = Typer()


@traps.callback(invoke_without_command=True)
def _traps(context: Context, as_json: opt.AsJson = False, data: opt.Data = None) -> None:
    """List the URL shapes that were cut as traps, and lift a cut."""
    if opt.hand_down(context):
        return
    with opt.open_corpus(data) as servers:
        print_listing(
            list_traps(servers.engine),
            as_json,
            ("HOST", "SHAPE", "BARREN", "STATE"),
            lambda trap: (trap.host, trap.shape, trap.barren_pages, "lifted" if trap.lifted else "cut"),
        )


@traps.command("lift")
def _lift(
    host: Annotated[str, Argument(metavar="HOST", show_default=False)],
    shape: Annotated[str | None, Argument(metavar="[SHAPE]", help="By default, all.", show_default=False)] = None,
    data: opt.Data = None,
) -> None:
    """End a cut for good, and queue its URLs again."""
    name = given_host(host)
    with opt.open_corpus(data) as servers:
        count = transact(servers.engine, lambda db: lift(db, name, shape))
    print_lines([f"{count_of(count, 'URL')} queued again"])
