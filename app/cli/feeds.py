"""The command `feeds`."""

from functools import partial
from typing import Annotated

from typer import Argument, Context, Option, Typer

from longline.cli import options as opt
from longline.cli.output import print_lines, print_listing, say
from longline.content.seeds.seed_arguments import given_url
from longline.core.units import count_of
from longline.pipeline.frontier.user_feeds import add_feeds, remove_feed
from longline.query.feed_list import list_feeds
from longline.state.db.engine import transact

feeds = Typer()
Urls = Annotated[list[str], Argument(metavar="URL...", show_default=False)]


@feeds.callback(invoke_without_command=True)
def _feeds(context: Context, as_json: opt.AsJson = False, data: opt.Data = None) -> None:
    """Add, list and remove RSS, Atom and JSON feeds."""
    if not opt.hand_down(context):
        _list(as_json, data)


@feeds.command("add")
def _add(
    urls: Urls,
    batch: Annotated[
        list[str] | None, Option(metavar="NAME", help="The batches whose rules apply.  [default: feeds]")
    ] = None,
    data: opt.Data = None,
) -> None:
    """Poll feeds, and fetch their entries."""
    resolved = list(map(given_url, urls))
    with opt.open_corpus(data) as servers:
        settings = servers.settings()
        names: list[str | None] = [*batch] if batch else [None]
        for name in names:
            transact(
                servers.engine, partial(add_feeds, urls=resolved, name=name, settings=settings, private=servers.private)
            )
    print_lines([f"Added {count_of(len(resolved), 'feed')}"])
    say(f"`{opt.command_line(data, 'up')}` keeps polling; `{opt.command_line(data, 'crawl')}` fetches what is due now.")


@feeds.command("list")
def _list(as_json: opt.AsJson = False, data: opt.Data = None) -> None:
    """List the feeds that were added or found."""
    with opt.open_corpus(data) as servers:
        print_listing(
            list_feeds(servers.engine),
            as_json,
            ("FEED", "BATCH", "ENTRIES", "NEXT POLL", "STATE", ""),
            lambda f: (f.url, f.batch, f.entries, f.next_poll, "pushed" if f.pushed_until else f.state, f.trouble),
        )


@feeds.command("remove")
def _remove(urls: Urls, data: opt.Data = None) -> None:
    """Stop polling feeds. Their pages stay."""
    resolved = list(map(given_url, urls))
    with opt.open_corpus(data) as servers, servers.engine.begin() as connection:
        for url in resolved:
            remove_feed(connection, url)
    print_lines([f"Removed {count_of(len(resolved), 'feed')}"])
