"""The commands that add work: `crawl`, `demo`, `seed` and `recrawl`."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from longline.cli import options as opt
from longline.cli.foreground import Job, checked_job, run_job
from longline.cli.option_groups import BatchFlags, RunFlags, with_groups
from longline.cli.output import print_lines, say
from longline.content.seeds.seed_arguments import given_seeds
from longline.content.seeds.seed_file import SeedLine, read_seeds
from longline.core.batch import BatchRules
from longline.core.durations import seconds_of
from longline.core.errors import LonglineError, UsageError
from longline.core.units import count_of
from longline.core.urls.resolve import target_of
from longline.pipeline.frontier import batch_setup, enqueue, requeue
from longline.pipeline.frontier.spool import Spool, spooled
from longline.pipeline.policies.seed_scope import may_be_folder
from longline.query.url_lookup import known_url
from longline.runtime.servers import Servers
from longline.state.batches import find_batch
from longline.state.db.engine import transact

_BAD_LINES_SHOWN = 100
_SEED_FILE_ENDINGS = (".txt", ".csv", ".tsv", ".gz", ".html", ".htm", ".xml", ".opml", ".rss", ".json", ".jsonl")
_DEMO_SETTINGS = {"delay": 0.2, "allow_networks": ("127.0.0.1",), "proxy": None}


@dataclass(frozen=True)
class _Order:
    """A batch as the command line describes it."""

    spool: Spool
    name: str | None
    options: dict[str, Any]
    max_age: float | None

    def place(self, servers: Servers) -> BatchRules | None:
        """With neither seeds nor a name, it takes up all that is queued."""
        if self.spool.first_url is None and self.name is None:
            transact(servers.engine, lambda db: requeue.unpark_hosts(db, None))
            transact(servers.engine, lambda db: requeue.refresh_older_than(db, None, self.max_age))
            return None
        if self.spool.first_url is None and self.name:
            with servers.engine.connect() as connection:
                find_batch(connection, self.name)
        settings = servers.settings()
        return enqueue.enqueue(
            servers.engine, settings, self.spool, self.name, self.options, servers.private, self.max_age
        )


@with_groups
def crawl(
    urls: opt.Urls = None, seeds: opt.SeedFiles = None, *, batch: BatchFlags, run: RunFlags, data: opt.Data = None
) -> None:
    """Crawl from seeds. The same command resumes; with no seeds, it carries on with whatever is queued."""
    job = checked_job(data, run, {})
    with _ordered(urls or [], seeds or [], batch) as order:
        if batch.scope is None and (url := order.spool.first_url) and (folder := _folder_of(url)) != "/":
            say(f"The whole host is in scope; add --scope prefix to stay under {folder}")
        elif batch.scope == "prefix" and (url := order.spool.first_url) and may_be_folder(url):
            say(f"All under {_folder_of(url)} is in scope, unless the seed redirects into a folder of its own name")
        _crawl(job, order)


@with_groups
def demo(batch: BatchFlags, run: RunFlags, data: opt.Data = None) -> None:
    """Crawl three small built-in sites, offline."""
    from longline.testweb import TestWeb
    from longline.testweb.demo import demo_web

    job = checked_job(data, run, _DEMO_SETTINGS)
    named = replace(batch, name="demo") if batch.name is None else batch
    with TestWeb() as web, _ordered(demo_web(web), [], named) as order:
        _crawl(job, order)


@with_groups
def seed(urls: opt.Urls = None, seeds: opt.SeedFiles = None, *, batch: BatchFlags, data: opt.Data = None) -> None:
    """Enqueue a batch for workers that run elsewhere, and print its name."""
    if not (urls or seeds or batch.name):
        raise UsageError("no seeds were given: name URLs, or a file with --seeds")
    with (
        _ordered(urls or [], seeds or [], batch) as order,
        opt.open_corpus(data, create=bool(order.spool.first_url)) as servers,
    ):
        if rules := order.place(servers):
            print_lines([rules.name])
    say(f"Enqueued. Unless workers are running, `{opt.command_line(data, 'crawl')}` fetches it.")


def recrawl(
    urls: opt.Urls = None,
    everything: Annotated[bool, Option("--all", help="Every page.")] = False,
    data: opt.Data = None,
) -> None:
    """Make pages due now."""
    if bool(urls) == everything:
        raise UsageError("name the URLs to fetch again, or give --all")
    with opt.open_corpus(data) as servers, servers.engine.connect() as connection:
        named = {known_url(connection, url) for url in urls} if urls else None
        count = transact(servers.engine, lambda db: requeue.recrawl(db, None, named))
    if named and not count:
        raise LonglineError("no open batch has fetched any of these URLs: `longline why URL` says more")
    print_lines(
        [f"{count_of(count, 'page')} due now" + (f", of {len(named):,} named" if named and count < len(named) else "")]
    )
    say(f"Unless workers are running, `{opt.command_line(data, 'crawl')}` fetches them.")


def _crawl(job: Job, order: _Order) -> None:
    with opt.open_corpus(job.data, job.flags, create=order.spool.first_url is not None) as servers:
        run_job(servers, job, order.place)


@contextmanager
def _ordered(urls: Sequence[str], files: Sequence[str], batch: BatchFlags) -> Iterator[_Order]:
    options = batch_setup.given_options(**{key: value for key, value in vars(batch).items() if key != "max_age"})
    age = None if batch.max_age is None else seconds_of(batch.max_age, "--max-age")
    typed = list(given_seeds(urls))
    for line in typed:
        if line.error:
            hint = "; for a file of seeds, use --seeds" if Path(line.text[:200]).is_file() else ""
            raise UsageError(f"bad URL {line.text!r}: {line.error}{hint}")
    for url in urls:
        if url.endswith(_SEED_FILE_ENDINGS) and Path(url[:200]).is_file():
            raise UsageError(f"{url} is a file, not a URL: use --seeds {url}")
    if options and not (urls or files or batch.name):
        raise UsageError(f"--{next(iter(options)).replace('_', '-')} belongs to a batch: give seeds, or --name")
    if "-" in files and sys.stdin.isatty():
        say("Reading seeds from the terminal; end with Ctrl-D.")
    with spooled(chain(typed, *map(_reported, files))) as spool:
        if urls or files:
            spool.require_a_url()
        yield _Order(spool, batch.name, options, age)


def _reported(file: str) -> Iterator[SeedLine]:
    bad, name = 0, "standard input" if file == "-" else file
    for line in read_seeds(file):
        bad += line.error is not None
        if line.error and bad <= _BAD_LINES_SHOWN:
            say(f"{name}, line {line.number}: {line.error}: {line.text}")
        yield line
    if bad > _BAD_LINES_SHOWN:
        say(f"{name}: {bad - _BAD_LINES_SHOWN:,} more bad lines; `longline batches show NAME --seeds` lists them")


def _folder_of(url: str) -> str:
    return target_of(url).partition("?")[0].rpartition("/")[0] + "/"
