"""The command `search`."""

import os
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing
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
    from longline.query.search.hits import Hit


_BOLD, _PLAIN = "\x1b[1m", "\x1b[0m"


def search(
    context: Context,
    words: Annotated[list[str], Argument(metavar="QUERY", show_default=False)],
    host: Annotated[
        list[str] | None, Option("--host", metavar="HOST", help="Only these hosts, with or without www.")
    ] = None,
    batch: opt.Batches = None,
    language: Annotated[list[str] | None, Option(metavar="CODE", help="Only these languages, such as en.")] = None,
    limit: Annotated[int, Option(metavar="N", help="The most hits to give.")] = 10,
    as_json: opt.AsJson = False,
    data: opt.Data = None,
) -> None:
    """Search the documents' titles and text, best first.

    A query has words, "a phrase", this OR that, -unwanted and site:example.org.
    """
    from longline.query.search import searcher

    if "-h" in words:
        print(context.get_help())
        raise Exit
    if unknown := [word for word in words if word.startswith("--") and word[2:3].isalpha() and " " not in word]:
        raise UsageError(f"No such option: {one_line(unknown[0], 80)}")
    with ExitStack() as stack:

        def servers() -> Servers:
            return stack.enter_context(opt.open_corpus(data))

        with LiveLine() as line:
            show = partial(_show_indexing, line, time.monotonic())
            hits = searcher.search(
                servers, " ".join(words), host or None, batch or None, language or None, limit, show, line.say
            )
        count = _print(stack.enter_context(closing(hits)), as_json)
    if not count:
        say("No document matches.")
    elif count == limit and not as_json:
        say(f"The best {count_of(count, 'hit')}; a higher --limit may give more.")


def _print(hits: Iterable["Hit"], as_json: bool) -> int:
    count = 0
    for count, hit in enumerate(hits, 1):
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
    return count


def _show_indexing(line: LiveLine, began: float, done: int, total: int) -> None:
    if done == total:
        line.say(f"Indexed {count_of(total, 'page')} in {time.monotonic() - began:.1f} s.")
    elif line.due():
        line.update(f"Indexing: {done:,} of {count_of(total, 'page')}")
