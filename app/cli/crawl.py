"""The commands that add work: `crawl`, `seed`, `recrawl` and `fetch`."""

from contextlib import ExitStack
from functools import cache
from typing import Annotated

from typer import Argument, Option

from longline.cli import options as opt
from longline.cli.batch_order import ordered
from longline.cli.foreground import checked_job, run_job
from longline.cli.option_groups import BatchFlags, RunFlags, with_groups
from longline.cli.output import print_lines, say
from longline.content.seeds.seed_arguments import given_url
from longline.core.durations import seconds_of
from longline.core.errors import LonglineError, UsageError
from longline.core.runs import RunKind
from longline.core.settings.batch_settings import given_settings
from longline.core.units import count_of
from longline.core.urls.resolve import target_of
from longline.pipeline.frontier import requeue
from longline.pipeline.policies.seed_scope import may_be_folder
from longline.query.url_lookup import known_url
from longline.runtime.crawl_loop import CrawlLoop
from longline.runtime.one_page import fetch_page
from longline.state.batches import find_batches
from longline.state.db.engine import transact


@with_groups
def crawl(
    urls: opt.Urls = None, seeds: opt.SeedFiles = None, *, batch: BatchFlags, run: RunFlags, data: opt.Data = None
) -> None:
    """Crawl from seeds. The same command resumes; with no seeds, it carries on with whatever is queued."""
    job = checked_job(data, run)
    with ordered(urls or [], seeds or [], batch) as order:
        if batch.scope is None and (url := order.spool.first_url) and (folder := _folder_of(url)) != "/":
            say(f"The whole host is in scope; add --scope prefix to stay under {folder}")
        elif batch.scope == "prefix" and (url := order.spool.first_url) and may_be_folder(url):
            say(f"All under {_folder_of(url)} is in scope, unless the seed redirects into a folder of its own name")
        run_job(job, order)


@with_groups
def seed(urls: opt.Urls = None, seeds: opt.SeedFiles = None, *, batch: BatchFlags, data: opt.Data = None) -> None:
    """Enqueue a batch for workers that run elsewhere, and print its name."""
    if not (urls or seeds or batch.name):
        raise UsageError("no seeds were given: name URLs, or a file with --seeds")
    with ordered(urls or [], seeds or [], batch) as order:
        given_settings(order.flags, "seed")  # the corpus's settings would have no effect
        with opt.open_corpus(data, create=bool(order.spool.first_url)) as servers:
            if rules := order.place(servers):
                print_lines([rules.name])
    say(f"Enqueued. Unless workers are running, `{opt.command_line(data, 'crawl')}` fetches it.")


def recrawl(
    urls: opt.Urls = None,
    everything: Annotated[bool, Option("--all", help="Every page.")] = False,
    batch: opt.Batches = None,
    data: opt.Data = None,
) -> None:
    """Make pages due now."""
    if (urls and everything) or not (urls or everything or batch):
        raise UsageError("name the URLs to fetch again, or give --all or --batch")
    with opt.open_corpus(data) as servers, servers.engine.connect() as connection:
        named = {known_url(connection, url) for url in urls} if urls else None
        chosen = find_batches(connection, batch or None)
        count = transact(servers.engine, lambda db: requeue.recrawl(db, chosen, named, run=RunKind.RECRAWL))
    if named and not count:
        raise LonglineError("no open batch has fetched any of these URLs: `longline why URL` says more")
    print_lines(
        [f"{count_of(count, 'page')} due now" + (f", of {len(named):,} named" if named and count < len(named) else "")]
    )
    say(f"Unless workers are running, `{opt.command_line(data, 'crawl')}` fetches them.")


def fetch(
    url: Annotated[str, Argument(metavar="URL", show_default=False)],
    max_age: Annotated[str | None, Option(metavar="AGE", help="A stored copy this fresh will do, such as 1h.")] = None,
    delay: opt.Delay = None,
    settings: opt.Settings = None,
    data: opt.Data = None,
) -> None:
    """Fetch and store one page now, ahead of all batches, and print its Markdown."""
    flags, of_page = opt.parse_batch_flags(settings, delay)
    age = 0.0 if max_age is None else seconds_of(max_age, "--max-age")
    given_url(url)
    with opt.open_corpus(data, flags, create=True) as servers, ExitStack() as stack:
        loop = cache(lambda: stack.enter_context(CrawlLoop(servers, flags, workers=servers.private)))
        print_lines(fetch_page(servers, lambda batch: loop().hurry(batch), url, of_page, age, {}).markdown.splitlines())


def _folder_of(url: str) -> str:
    return target_of(url).partition("?")[0].rpartition("/")[0] + "/"
