"""The command `search`."""

import os
import sys
import time
from contextlib import ExitStack
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from longline.cli import options as opt
from longline.cli.live_line import LiveLine, is_terminal
from longline.cli.output import print_json, say
from longline.core.errors import UsageError
from longline.core.plain_text import one_line
from longline.core.units import count_of
from longline.runtime.servers import Servers

if TYPE_CHECKING:
    from longline.query.search.hits import Hits


_BOLD, _PLAIN = "\x1b[1m", "\x1b[0m"


def search(
    context: Context,
    words: Annotated[list[str] | None, Argument(metavar="QUERY", show_default=False)] = None,
    host: Annotated[
        list[str] | None, Option("--host", metavar="HOST", help="Only these hosts, with or without www.")
    ] = None,
    batch: opt.Batches = None,
    language: Annotated[list[str] | None, Option(metavar="CODE", help="Only these languages, such as en.")] = None,
    limit: Annotated[int, Option(metavar="N", help="The most hits to give.")] = 10,
    offset: Annotated[int, Option(metavar="N", help="Pass over the best N hits.")] = 0,
    fuzzy: Annotated[bool, Option("--fuzzy", help="Forgive typing slips.")] = False,
    similar: Annotated[bool, Option("--similar", help="Show all of the pages that are similar to each other.")] = False,
    rebuild: Annotated[bool, Option("--rebuild", help="Build a new index and switch to it; needs no query.")] = False,
    as_json: opt.AsJson = False,
    data: opt.Data = None,
) -> None:
    """Search the documents' titles and text, best first.

    A query has words, "a phrase", a prefix*, this OR that, -unwanted and site:example.org.
    """
    from longline.query.search import searcher

    words = words or []
    if "-h" in words:
        print(context.get_help())
        raise Exit
    if unknown := [word for word in words if word.startswith("--") and word[2:3].isalpha() and " " not in word]:
        raise UsageError(f"No such option: {one_line(unknown[0], 80)}")
    request = searcher.Request(
        text=" ".join(words),
        host=host or None,
        batches=batch or None,
        language=language or None,
        limit=limit,
        offset=offset,
        fuzzy=fuzzy,
        similar=similar,
    )
    if rebuild and (request != searcher.Request(text="") or as_json):
        raise UsageError("--rebuild makes the whole index anew, and takes no query and no option of a search")
    with ExitStack() as stack, LiveLine() as line:

        def servers() -> Servers:
            return stack.enter_context(opt.open_corpus(data))

        show = partial(_show_indexing, line, time.monotonic())
        if rebuild:
            searcher.rebuild(servers(), show, line.say)
            line.say("The new index is in use.")
            return
        hits = searcher.search(servers, request, show, line.say)
    _print(hits, offset, as_json)
    _sum_up(hits, offset)


def _sum_up(hits: "Hits", offset: int) -> None:
    total = ("" if hits.total_is_exact else "about ") + count_of(hits.total, "hit")
    if not hits.total:
        say("No document matches." + (f" Did you mean: {one_line(hits.suggestion, 2000)}" if hits.suggestion else ""))
    elif not hits:
        say(f"Nothing after --offset {offset}: the search has {total}.")
    elif len(hits) < hits.total:
        last = offset + len(hits)
        say(f"{offset + 1:,} to {last:,} of {total}" + (f"; --offset {last} gives more." if last < hits.total else "."))


def _print(hits: "Hits", offset: int, as_json: bool) -> None:
    for count, hit in enumerate(hits, offset + 1):
        if as_json:
            print_json({each.name: getattr(hit, each.name) for each in fields(hit) if each.name != "document"})
            continue
        snippet = hit.snippet
        if is_terminal(sys.stdout) and not os.environ.get("NO_COLOR"):
            for start, end in reversed(hit.highlights):
                snippet = f"{snippet[:start]}{_BOLD}{snippet[start:end]}{_PLAIN}{snippet[end:]}"
        heading = f"{count}. {one_line(hit.title or '(no title)', 200)}"
        print(*filter(None, (heading, one_line(hit.url, 20_000), snippet)), sep="\n   ", end="\n\n")
    sys.stdout.flush()


def _show_indexing(line: LiveLine, began: float, done: int, total: int) -> None:
    if done == total:
        line.say(f"Indexed {count_of(total, 'page')} in {time.monotonic() - began:.1f} s.")
    elif line.due():
        line.update(f"Indexing: {done:,} of {count_of(total, 'page')}")
