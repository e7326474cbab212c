"""The command `batches`."""

import json
import sys
from functools import partial
from operator import attrgetter
from typing import Annotated, Any

from typer import Argument, Context, Option, Typer, confirm

from longline.cli import options as opt
from longline.cli.counts import batch_table, breakdown, requisite_lines, run_table
from longline.cli.output import cell, print_json, print_lines, print_listing, say, table
from longline.cli.publish import tell_of_tables
from longline.core.errors import LonglineError, UsageError
from longline.core.units import count_of
from longline.query.overview import describe_batch, list_batches, webhook_secret
from longline.query.progress import Progress
from longline.query.seed_results import seeds_of
from longline.runtime.servers import Servers
from longline.state.batches import cancel_batch, find_batch, go_on, pause
from longline.state.db.engine import transact

_RUNS_SHOWN = 10

batches = Typer()
Name = Annotated[str, Argument(metavar="NAME", show_default=False)]


@batches.callback(invoke_without_command=True)
def _batches(context: Context, as_json: opt.AsJson = False, data: opt.Data = None) -> None:
    """List, show, pause, retry and delete batches."""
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
    """Show a batch's options, settings, progress, requisites and runs."""
    with opt.open_corpus(data) as servers:
        with servers.engine.connect() as connection:
            batch_id = find_batch(connection, name)
            batch = describe_batch(connection, batch_id)
        if seeds:
            heading = ("STATE", "REASON", "SEED", "RULE", "MOVED TO")
            row = attrgetter("state", "reason", "url", "rule", "moved_to")
            print_listing(seeds_of(servers.engine, batch_id), as_json, heading, row)
        elif as_json:
            print_json(batch)
        else:
            print_lines(_described(batch))


def _described(batch: dict[str, Any]) -> list[str]:
    progress, runs, settings = Progress(**batch.pop("progress")), batch.pop("runs"), batch.pop("settings")
    requisites = requisite_lines(batch.pop("requisites"))
    del batch["last_run"]
    batch |= {"events_waiting": batch["events_waiting"] or None}
    values = [(key, "  ".join(value) if isinstance(value, list) else cell(value)) for key, value in batch.items()]
    values += [(key, value if isinstance(value, str) else json.dumps(value)) for key, value in settings.items()]
    lines = [*table((key.replace("next_run_at", "next run"), value) for key, value in values if value)]
    lines += ["", *breakdown(progress), *(["", *requisites] if requisites else [])]
    return [*lines, *(["", *run_table(runs[-_RUNS_SHOWN:])] if runs else [])]


@batches.command("cancel")
def _cancel(name: Name, data: opt.Data = None) -> None:
    """Fetch no more for a batch. Its pages stay, and enqueueing it again resumes it."""
    with opt.open_corpus(data) as servers:
        transact(servers.engine, lambda db: cancel_batch(db, find_batch(db, name)))
    print_lines([f"Cancelled {name}"])


@batches.command("pause")
def _pause(name: Name, data: opt.Data = None) -> None:
    """Fetch nothing for a batch, recrawls included, until `batches resume`."""
    with opt.open_corpus(data) as servers:
        changed = transact(servers.engine, lambda db: pause(db, find_batch(db, name)))
    print_lines([f"Paused {name}" if changed else f"{name} was paused already"])


@batches.command("resume")
def _resume(name: Name, data: opt.Data = None) -> None:
    """Go on with a batch that is paused or cancelled."""
    with opt.open_corpus(data) as servers:
        changed = transact(servers.engine, lambda db: go_on(db, find_batch(db, name)))
    print_lines([f"Resumed {name}" if changed else f"{name} was not paused"])


@batches.command("retry")
def _retry(name: Name, data: opt.Data = None) -> None:
    """Try again a batch's URLs that failed, or that wait for a parked host."""
    from longline.pipeline.frontier.requeue import retry  # loads the parser

    with opt.open_corpus(data) as servers:
        count = retry(servers.engine, _id_of(servers, name), servers.settings())
    print_lines([f"{count_of(count, 'URL')} due now"])
    if count:
        say(f"Unless workers are running, `{opt.command_line(data, 'crawl')}` fetches them.")


@batches.command("delete")
def _delete(
    name: Name,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be erased.")] = False,
    as_json: opt.AsJson = False,
    data: opt.Data = None,
) -> None:
    """Erase a batch, and the pages that no other batch holds. They may be fetched again."""
    from longline.runtime.removal.batch_deletion import delete_batch  # loads the parser

    with opt.open_corpus(data) as servers:
        delete = partial(delete_batch, servers.engine, servers.settings(), _id_of(servers, name))
        report = delete(dry_run=True)
        requisites = f" and {count_of(report.requisites, 'requisite')}" if report.requisites else ""
        erased = f"batch {name}, and {count_of(report.pages, 'page')}{requisites}"
        erased += f" with {count_of(report.versions, 'version')}"
        kept = [f"{count_of(pages, 'page')} stay, held by batch {other}" for other, pages in report.kept_for.items()]
        lines = [f"Would erase {erased}.", *kept]
        if not dry_run:
            for line in (f"This erases {erased}.", *kept):
                say(line)
            if not (yes or sys.stdin.isatty()):
                raise UsageError("nothing was erased: add --yes, as there is no terminal to ask")
            if not (yes or confirm("Erase?", err=True)):
                raise LonglineError("nothing was erased")
            report = delete(dry_run=False)
            freed = count_of(report.bytes_freed, "byte")
            lines = [f"Deleted batch {name} and {count_of(report.pages, 'page')}, and freed {freed}."]
    if as_json:
        print_json(report)
    else:
        print_lines(lines)
    tell_of_tables(report.tables, data, dry_run)


@batches.command("secret")
def _secret(name: Name, data: opt.Data = None) -> None:
    """Print the secret with which a batch's webhooks are signed."""
    with opt.open_corpus(data) as servers, servers.engine.connect() as connection:
        secret = webhook_secret(connection, find_batch(connection, name))
    if secret is None:
        raise LonglineError(f"batch {name} has no webhook: give it one with --on-done or --on-change")
    print_lines([secret])


def _id_of(servers: Servers, name: str) -> int:
    with servers.engine.connect() as connection:
        return find_batch(connection, name)
