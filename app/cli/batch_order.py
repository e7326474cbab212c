"""A batch as the command line describes it."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from longline.cli import options as opt
from longline.cli.option_groups import BatchFlags
from longline.cli.output import say
from longline.content.seeds.seed_arguments import given_seeds
from longline.content.seeds.seed_file import SeedLine, read_seeds
from longline.core.batch import BatchRules
from longline.core.durations import seconds_of
from longline.core.errors import UsageError
from longline.core.runs import RunKind
from longline.core.settings.batch_settings import DEFAULT
from longline.pipeline.frontier import requeue
from longline.pipeline.frontier.batch_order import BatchOrder, given_options
from longline.pipeline.frontier.spool import Spool, spooled
from longline.runtime import orders
from longline.runtime.events.receivers import given_receivers
from longline.runtime.servers import Servers
from longline.state.batches import OPTIONS, find_batch
from longline.state.db.engine import transact
from longline.state.settings.sources import local_layers

_BAD_LINES_SHOWN = 100
_SEED_FILE_ENDINGS = (".txt", ".csv", ".tsv", ".gz", ".html", ".htm", ".xml", ".opml", ".rss", ".json", ".jsonl")


@dataclass(frozen=True)
class Order:
    spool: Spool
    batch: BatchOrder
    flags: dict[str, Any]  # for the whole corpus, while the command runs

    @property
    def is_for_all(self) -> bool:
        """With neither seeds nor a name, it takes up all that is queued."""
        return self.spool.first_url is None and self.batch.name is None

    @property
    def batch_flags(self) -> dict[str, Any]:
        return {key: value for key, value in self.batch.settings.items() if value != DEFAULT}

    def place(self, servers: Servers) -> BatchRules | None:
        if self.is_for_all:
            opt.tell_who_keeps(servers, self.flags)
            transact(servers.engine, lambda db: requeue.unpark_hosts(db, None))
            transact(
                servers.engine, lambda db: requeue.refresh_older_than(db, None, self.batch.max_age, RunKind.RECRAWL)
            )
            return None
        if self.spool.first_url is None and self.batch.name:
            with servers.engine.connect() as connection:
                find_batch(connection, self.batch.name)
        opened = orders.place(servers, self.spool, self.batch)
        for line in orders.changes_in_words(opened, self.batch, self.spool.first_url is not None):
            say(line)
        return opened.rules


@contextmanager
def ordered(urls: Sequence[str], files: Sequence[str], batch: BatchFlags) -> Iterator[Order]:
    flags, settings = opt.parse_batch_flags(batch.settings, batch.delay)
    if batch.archive is not None:
        settings["archive"] = batch.archive
    options = given_options(batch.name, *(getattr(batch, option) for option in OPTIONS))
    age = None if batch.max_age is None else seconds_of(batch.max_age, "--max-age")
    on_folder = local_layers().under(flags, "--set").settings.database_url is None
    receivers = given_receivers(batch.on_done, batch.on_change, trusted=on_folder)
    typed = list(given_seeds(urls))
    for line in typed:
        if line.error:
            hint = "; for a file of seeds, use --seeds" if Path(line.text[:200]).is_file() else ""
            raise UsageError(f"bad URL {line.text!r}: {line.error}{hint}")
    for url in urls:
        if url.endswith(_SEED_FILE_ENDINGS) and Path(url[:200]).is_file():
            raise UsageError(f"{url} is a file, not a URL: use --seeds {url}")
    if not (urls or files or batch.name):
        unset = [f"set {key}=default" for key, value in settings.items() if value == DEFAULT]
        for option in (
            *options,
            *(name for name in ("new", "archive", "on_done", "on_change") if getattr(batch, name)),
        ):
            raise UsageError(f"--{option.replace('_', '-')} belongs to a batch: give seeds, or --name")
        if unset:
            raise UsageError(f"--{unset[0]} belongs to a batch: give seeds, or --name")
        flags, settings = flags | settings, {}
    if "-" in files and sys.stdin.isatty():
        say("Reading seeds from the terminal; end with Ctrl-D.")
    with spooled(chain(typed, *map(_reported, files))) as spool:
        if urls or files:
            spool.require_a_url()
        order = BatchOrder(
            name=batch.name, options=options, settings=settings, receivers=receivers, max_age=age, new=batch.new
        )
        yield Order(spool, order, flags)


def _reported(file: str) -> Iterator[SeedLine]:
    bad, name = 0, "standard input" if file == "-" else file
    for line in read_seeds(file):
        bad += line.error is not None
        if line.error and bad <= _BAD_LINES_SHOWN:
            say(f"{name}, line {line.number}: {line.error}: {line.text}")
        yield line
    if bad > _BAD_LINES_SHOWN:
        say(f"{name}: {bad - _BAD_LINES_SHOWN:,} more bad lines; `longline batches show NAME --seeds` lists them")
