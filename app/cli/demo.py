"""The command `demo`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from longline.cli import options as opt
from longline.cli.batch_order import ordered
from longline.cli.foreground import checked_job, run_job
from longline.cli.option_groups import BatchFlags, RunFlags, with_groups
from longline.cli.up import run_everything
from longline.core.errors import UsageError
from longline.core.runs import RunKind
from longline.pipeline.frontier import requeue
from longline.state import runs
from longline.state.db.engine import transact
from longline.testweb import TestWeb
from longline.testweb.demo import demo_web, harbour_site

_SETTINGS = ("delay=0.2", "allow_networks=127.0.0.1", "proxy=")


@with_groups
def demo(
    batch: BatchFlags,
    run: RunFlags,
    serve: Annotated[bool, Option("--serve", help="Show it in the console, until stopped.")] = False,
    data: opt.Data = None,
) -> None:
    """Crawl three small built-in sites, offline."""
    if serve and replace(run, flower=False) != RunFlags():
        raise UsageError(
            "--serve runs until stopped, and the console has downloads: leave out --max-time, -o and --format"
        )
    job, settings = checked_job(data, run), [*_SETTINGS, *(batch.settings or ())]
    named = replace(batch, name="demo" if batch.name is None else batch.name, settings=settings)
    with TestWeb() as web:
        seeds = demo_web(web)
        if serve:
            _serve(seeds, harbour_site(web, seeds[0]), named, data)
        else:
            with ordered(seeds, [], named) as order:
                run_job(job, order)


def _serve(seeds: list[str], harbour: str, batch: BatchFlags, data: Path | None) -> None:
    """A second batch has what the first lacks: pages that change, one that fails, and a trap."""
    changing = BatchFlags(name="harbour", recrawl="5m", settings=batch.settings)
    with (
        ordered(seeds, [], batch) as first,
        ordered([harbour], [], changing) as second,
        opt.open_corpus(data, first.flags, create=True) as servers,
    ):
        first.place(servers)
        rules = second.place(servers)
        assert rules

        def visit_twice() -> None:
            """So that there are versions to compare at once."""
            with servers.engine.connect() as connection:
                ended = [bool(run.ended_at) for run in runs.of_batch(connection, rules.id)]
            if ended == [True]:
                transact(servers.engine, lambda db: requeue.recrawl(db, [rules.id], None, run=RunKind.RECRAWL))

        run_everything(servers, first.flags, visit_twice)
