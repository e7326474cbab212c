"""The command `urls`."""

from operator import attrgetter
from typing import Annotated

from typer import Option

from longline.cli import options as opt
from longline.cli.output import print_listing
from longline.query.filter_options import given_filters
from longline.query.url_list import list_urls

Names = list[str] | None


def urls(
    batch: opt.Batches = None,
    host: Annotated[Names, Option("--host", metavar="HOST", help="Only these hosts, with or without www.")] = None,
    state: Annotated[
        Names, Option("--state", metavar="STATE", help="Such as failed or queued; failing is for stale copies.")
    ] = None,
    reason: Annotated[Names, Option("--reason", metavar="REASON", help="Such as robots or http_404.")] = None,
    as_json: Annotated[bool, Option("--json", help="Give a line of JSON for each, as `why` does.")] = False,
    data: opt.Data = None,
) -> None:
    """List what became of each URL."""
    filters = given_filters({"host": host})
    with opt.open_corpus(data) as servers:
        filters = filters.of_batches(opt.chosen_batches(servers, batch))
        found = list_urls(servers.engine, servers.settings(), filters, state, reason)
        print_listing(found, as_json, ("STATE", "REASON", "URL", "RULE"), attrgetter("state", "reason", "url", "rule"))
