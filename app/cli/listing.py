"""The commands `batches` and `hosts`."""

from collections.abc import Iterable
from dataclasses import astuple
from itertools import chain
from typing import Annotated, Any

from typer import Argument, Context, Option, Typer

from longline.cli import options as opt
from longline.cli.output import cell, print_json, print_lines, table
from longline.cli.summary import breakdown
from longline.corpus.listings import list_batches, list_hosts
from longline.corpus.progress import Progress
from longline.corpus.seeds import seeds_of
from longline.db.engine import transact
from longline.errors import UsageError
from longline.frontier.batches import cancel_batch, find_batch
from longline.frontier.hosts import set_head_first
from longline.seeds.given import given_host

batches = Typer()
hosts = Typer()
Name = Annotated[str, Argument(metavar="NAME", show_default=False)]
_COUNTS = ("stored", "duplicate", "skipped", "failed", "queued")


@batches.callback(invoke_without_command=True)
def _batches(context: Context, as_json: opt.AsJson = False, data: opt.Data = None) -> None:
    """List, show and cancel batches."""
    if context.invoked_subcommand is None:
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
        if seeds and as_json:
            for seed in seeds_of(servers.engine, batch_id):
                print_json(seed)
        elif seeds:
            rows = ((seed.state, seed.reason, seed.url, seed.rule) for seed in seeds_of(servers.engine, batch_id))
            print_lines(table(chain([("STATE", "REASON", "SEED", "RULE")], rows)))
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


@hosts.callback(invoke_without_command=True)
def _hosts(context: Context, as_json: opt.AsJson = False, data: opt.Data = None) -> None:
    """List the hosts, with their queues, gaps and troubles."""
    if context.invoked_subcommand is not None:
        return
    with opt.open_corpus(data) as servers:
        found = list_hosts(servers.engine, servers.settings().delay)
        if as_json:
            for host in found:
                print_json(host)
            return
        rows = ((*astuple(host)[:5], host.mirror_of and f"mirror of {host.mirror_of}", host.trouble) for host in found)
        print_lines(table(chain([("HOST", "STATE", "QUEUED", "PAGES", "GAP", "", "")], rows)))


@hosts.command("set")
def _set(
    host: Annotated[str, Argument(metavar="HOST", show_default=False)],
    head: Annotated[
        bool | None, Option("--head/--no-head", help="Recrawl with HEAD first: for a server that ignores conditions.")
    ] = None,
    data: opt.Data = None,
) -> None:
    """Change how a host is treated."""
    if head is None:
        raise UsageError("say what to change, such as --head")
    name = given_host(host)
    with opt.open_corpus(data) as servers:
        transact(servers.engine, lambda db: set_head_first(db, name, head))


def batch_table(found: list[dict[str, Any]]) -> Iterable[str]:
    rows = [(batch["name"], batch["state"], *(batch["progress"][state] for state in _COUNTS)) for batch in found]
    return table([("BATCH", "STATE", *map(str.upper, _COUNTS)), *rows])
