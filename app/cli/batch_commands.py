"""The command `batches`."""

from operator import attrgetter
from typing import Annotated

from typer import Argument, Context, Option, Typer

from longline.cli import options as opt
from longline.cli.counts import batch_table, breakdown
from longline.cli.output import cell, print_json, print_lines, print_listing, table
from longline.query.overview import list_batches
from longline.query.progress import Progress
from longline.query.seed_results import seeds_of
from longline.state.batches import cancel_batch, find_batch
from longline.state.db.engine import transact

batches = Typer()
Name = Annotated[str, Argument(metavar="NAME", show_default=False)]


@batches.callback(invoke_without_command=True)
def _batches(context: Context, as_json: opt.AsJson = False, data: opt.Data = None) -> None:
    """List, show and cancel batches."""
    if not opt.hand_down(context):
        _list(as_json, data)


@batches.command("list")
def _list(as_json: opt.AsJson = False, data: opt.Data = None) -> None:
    """List the batches, with their progress."""
    with opt.open_corpus(data) as servers, servers.engine.connect() as connection:
        found = list_batches(connection)
    if as_json:
        print_json(found)
    else:
        print_lines(batch_table(found))


@batches.command("show")
def _show(
    name: Name,
    seeds: Annotated[bool, Option("--seeds", help="List what became of each seed instead.")] = False,
    as_json: opt.AsJson = False,
    data: opt.Data = None,
) -> None:
    """Show a batch's options and progress."""
    with opt.open_corpus(data) as servers:
        with servers.engine.connect() as connection:
            batch_id = find_batch(connection, name)
            batch = next(batch for batch in list_batches(connection) if batch["name"] == name)
        if seeds:
            heading = ("STATE", "REASON", "SEED", "RULE", "MOVED TO")
            row = attrgetter("state", "reason", "url", "rule", "moved_to")
            print_listing(seeds_of(servers.engine, batch_id), as_json, heading, row)
        elif as_json:
            print_json(batch)
        else:
            progress = Progress(**batch.pop("progress"))
            values = (
                (key, "  ".join(value) if isinstance(value, list) else cell(value)) for key, value in batch.items()
            )
            print_lines([*table((key, value) for key, value in values if value), "", *breakdown(progress)])


@batches.command("cancel")
def _cancel(name: Name, data: opt.Data = None) -> None:
    """Fetch no more for a batch. Its pages stay, and enqueueing it again resumes it."""
    with opt.open_corpus(data) as servers:
        transact(servers.engine, lambda db: cancel_batch(db, find_batch(db, name)))
    print_lines([f"Cancelled {name}"])
