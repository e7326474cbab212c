"""The `export` command, and the export at the end of `crawl -o`."""

from typing import Annotated

from typer import Option

from longline.cli import options as opt
from longline.cli.output import say
from longline.core.units import count_of
from longline.query.export.export_plan import ExportPlan, plan_export
from longline.query.export.exporter import carry_out
from longline.query.filter_options import given_filters
from longline.runtime.servers import Servers

Names = list[str] | None


def export(
    format: opt.Format = None,
    fields: Annotated[Names, Option(metavar="A,B", help="These fields; +markdown or +html adds to the usual.")] = None,
    batch: opt.Batches = None,
    host: Annotated[Names, Option("--host", metavar="HOST", help="Only these hosts, with or without www.")] = None,
    language: Annotated[Names, Option(metavar="CODE", help="Only these languages, such as en,de.")] = None,
    fetched_from: Annotated[str | None, Option(metavar="DATE", help="Such as 2026-03-01, or an age: 7d.")] = None,
    fetched_until: Annotated[str | None, Option(metavar="DATE", help="Up to and including this.")] = None,
    published_from: Annotated[str | None, Option(metavar="DAY", help="By the date that the page gives.")] = None,
    published_until: Annotated[str | None, Option(metavar="DAY", help="Up to and including this.")] = None,
    at: Annotated[str | None, Option(metavar="DATE", help="The corpus as it was then.")] = None,
    versions: Annotated[bool, Option("--versions", help="Every capture of each page, as WARC or WACZ.")] = False,
    everything: Annotated[bool, Option("--all", help="Add the duplicates, with duplicate_of.")] = False,
    distinct: Annotated[bool, Option("--distinct", help="Leave out pages that are similar to another.")] = False,
    links: Annotated[bool, Option("--links", help="Give the links between pages instead.")] = False,
    chunks: Annotated[bool, Option("--chunks", help="Give each document in pieces, for embedding.")] = False,
    chunk_size: Annotated[int | None, Option(metavar="CHARS", help="The most in a chunk; 1500 by default.")] = None,
    since: Annotated[str | None, Option(metavar="CURSOR", help="Only what changed since; 0 is the beginning.")] = None,
    skip_damaged: Annotated[bool, Option("--skip-damaged", help="Leave out pages whose bytes are damaged.")] = False,
    output: opt.Output = None,
    data: opt.Data = None,
) -> None:
    """Write the documents as rows, as a folder of files or as a web archive."""
    filters = given_filters(
        {
            "host": host or None,
            "language": language or None,
            "fetched_from": fetched_from,
            "fetched_until": fetched_until,
            "published_from": published_from,
            "published_until": published_until,
            "at": at,
        }
    )
    plan = plan_export(
        output,
        format,
        fields=fields,
        filters=filters,
        duplicates=everything,
        distinct=distinct,
        links=links,
        since=since,
        skip_damaged=skip_damaged,
        chunks=chunks,
        chunk_size=chunk_size,
        versions=versions,
    )
    with opt.open_corpus(data) as servers:
        write_export(servers, opt.chosen_batches(servers, batch), plan)


def write_export(servers: Servers, batches: list[int] | None, plan: ExportPlan) -> None:
    settings = servers.settings()
    written = carry_out(plan, servers.engine, settings.storage, batches, say, settings.retention)
    if plan.path:
        index = f", with the index {written.index}" if written.index else ""
        say(f"Wrote {count_of(written.count, written.noun)} to {plan.path}{index}")
    if written.cursor:
        say(f"Next cursor: {written.cursor}")
