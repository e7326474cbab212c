"""The command `ranks`."""

import sys
from importlib.resources import files
from typing import Annotated

from typer import Argument, Context, Typer

from longline.cli import options as opt
from longline.cli.live_line import LiveLine
from longline.cli.output import cell, print_lines, say
from longline.core.units import count_of
from longline.query.graph.pagerank import load_ranks, rank_pages
from longline.state.corpus import last_ranking

ranks = Typer()


@ranks.callback(invoke_without_command=True)
def _ranks(context: Context, data: opt.Data = None) -> None:
    """Say when the documents got their PageRank, compute it, or load it."""
    if opt.hand_down(context):
        return
    with opt.open_corpus(data) as servers, servers.engine.connect() as connection:
        at, documents, loaded = last_ranking(connection)
    told = f"{'Loaded' if loaded else 'Computed'} the ranks of {count_of(documents, 'document')} at {cell(at)}"
    print_lines([told if at else "No document has a rank yet"])


@ranks.command("compute")
def _compute(data: opt.Data = None) -> None:
    """Compute PageRank now, and go on doing so if ranks had been loaded."""
    with opt.open_corpus(data) as servers, LiveLine() as line:
        ranked = rank_pages(servers.engine, lambda step: line.update(step) if line.due() else None)
    print_lines([f"Ranked {count_of(ranked, 'document')}"])


@ranks.command("load")
def _load(
    source: Annotated[
        str,
        Argument(metavar="SCORES", help="A job's folder, or a Parquet or CSV file; also s3://…", show_default=False),
    ],
    data: opt.Data = None,
) -> None:
    """Replace the ranks with scores from elsewhere, in the columns url_id and pagerank."""
    with opt.open_corpus(data) as servers:
        ranked = load_ranks(servers.engine, source, servers.settings().s3_endpoint)
    print_lines([f"Loaded the ranks of {count_of(ranked, 'document')}"])
    say(f"They stay until the next load, or `{opt.command_line(data, 'ranks', 'compute')}`.")


@ranks.command("job")
def _job() -> None:
    """Print the Spark job that computes the same scores from published tables."""
    sys.stdout.write(files("longline.query.graph").joinpath("spark_job.py").read_text(encoding="utf-8"))
