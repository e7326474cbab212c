"""The commands that read a corpus: `why` and `show`."""

import sys
from typing import Annotated

from sqlalchemy import Connection
from typer import Argument, Option

from longline.cli import options as opt
from longline.cli.output import print_json, print_lines, say, table
from longline.core.errors import LonglineError, UsageError
from longline.core.moments import moment_of
from longline.core.reasons import meaning_of
from longline.core.settings.model import Settings
from longline.core.settings.recipe import recipe_for
from longline.core.settings.storage_location import StorageLocation
from longline.core.urls.keys import url_id
from longline.query.documents import Document, find_document
from longline.query.explain import explain, why_no_page
from longline.query.export.columns import row_of
from longline.query.export.jsonl import json_line
from longline.query.history import MAX_REDIRECTS, document_at, history_of, verdict_of
from longline.query.url_lookup import known_url

Url = Annotated[str, Argument(metavar="URL", show_default=False)]


def why(url: Url, as_json: opt.AsJson = False, data: opt.Data = None) -> None:
    """Say what became of a URL, and why."""
    with opt.open_corpus(data) as servers, servers.engine.connect() as connection:
        found = explain(connection, url, servers.settings())
    if as_json:
        print_json(found)
        return
    rows = [
        ("state", found.state),
        ("reason", found.reason and ": ".join(filter(None, (found.reason, meaning_of(found.reason))))),
        ("rule", found.rule),
        ("redirects to", found.redirects_to),
        ("similar to", found.similar_to and f"{found.similar_to} (similarity {found.similarity:.2f})"),
        ("mirror of", found.mirror_of),
        ("linked from", found.linked_from or (found.batches and "it is a seed")),
        ("depth", found.depth and str(found.depth)),
        ("priority", ", ".join(f"{part} {points:+g}" for part, points in found.priority.items() if points)),
        ("topic score", None if found.topic_score is None else f"{found.topic_score:.2f}"),
        ("attempts", found.attempts and str(found.attempts)),
        ("last visit", found.checked_at),
        ("next visit", found.next_visit),
        *(("note", note) for note in found.notes),
        *(("batch", f"{batch['name']}: {batch['state']} {batch['reason'] or ''}") for batch in found.batches),
    ]
    print_lines([found.url, *table([row for row in rows if row[1]], "  ")])


def show(
    url: Url,
    html: Annotated[bool, Option("--html", help="Give the page's HTML.")] = False,
    at: Annotated[str | None, Option(metavar="DATE", help="As it was then, such as 2026-03-01T12:00Z.")] = None,
    history: Annotated[bool, Option("--history", help="List the page's versions.")] = False,
    explained: Annotated[
        bool, Option("--explain", help="Mark each block as kept or dropped, and say why. To a file it writes HTML.")
    ] = False,
    as_json: opt.AsJson = False,
    data: opt.Data = None,
) -> None:
    """Print a stored page's text."""
    if explained and (history or html):
        raise UsageError("--explain goes with neither --history nor --html")
    if history and (at is not None or html):
        raise UsageError("--history lists the versions: to read one, give --at without it")
    moment = None if at is None else moment_of(at)
    with opt.open_corpus(data) as servers, servers.engine.connect() as connection:
        storage = servers.settings().storage
        if history:
            _print_history(connection, storage, url, as_json)
        else:
            if moment is None:
                document = _present(connection, storage, url)
            else:
                document = document_at(connection, storage, known_url(connection, url), moment)
            if explained:
                _print_blocks(connection, document, servers.settings(), as_json)
            else:
                _print_document(document, html, as_json)


def _present(connection: Connection, storage: StorageLocation, url: str) -> Document:
    found = explain(connection, url)
    for _ in range(MAX_REDIRECTS):
        if found.redirects_to is None:
            break
        found = explain(connection, found.redirects_to)
    if document := find_document(connection, storage, url_id(found.url)):
        return document
    raise LonglineError(f"no page is stored for {found.url}: {why_no_page(found)}")


def _print_document(document: Document, html: bool, as_json: bool) -> None:
    if as_json:
        print_json(row_of(document, duplicates=True) | ({"html": document.html} if html else {}))
    elif html and not sys.stdout.isatty():
        sys.stdout.buffer.write(document.html.encode() if document.rendered else document.body)
    else:
        print_lines(document.html.splitlines() if html else [*_heading(document), "", document.text])


def _print_blocks(connection: Connection, document: Document, settings: Settings, as_json: bool) -> None:
    from longline.query.block_verdicts import as_html, block_verdicts, reading_settings  # loads the parser

    settings = reading_settings(connection, document, settings)
    blocks = block_verdicts(document, settings)
    if as_json:
        for block in blocks:
            print_json(block)
    elif sys.stdout.isatty():
        for block in blocks:
            verdict = f"{'kept' if block.kept else 'dropped'}: {block.why} [{block.selector}]"
            print_lines([verdict, *(f"    {line}" for line in block.text.splitlines())])
    else:
        sys.stdout.buffer.write(as_html(document, blocks).encode())
    if document._recipe != recipe_for(settings, document.host).as_stored:
        say("This is how it would be read now. Its stored text was read another way: see `longline reprocess`.")


def _print_history(connection: Connection, storage: StorageLocation, url: str, as_json: bool) -> None:
    found = explain(connection, url)
    versions = history_of(connection, storage, url_id(found.url))
    if not versions:
        raise LonglineError(f"no version is stored for {found.url}: {why_no_page(found)}")
    if as_json:
        for version in versions:
            print_json({name: value for name, value in vars(version).items() if name != "document"})
        return
    rows = [
        (v.fetched_at, v.status, verdict_of(v), "yes" if v.changed else "no", v.confirmed_at, v.redirects_to or v.title)
        for v in versions
    ]
    print_lines([found.url, *table([("fetched", "status", "state", "changed", "last 304", "title"), *rows], "  ")])


def _heading(document: Document) -> list[str]:
    names = ("url", "title", "description", "language", "published_at", "fetched_at", "duplicate_of", "similar_to")
    rows = [(name.replace("_", " "), value) for name in names if (value := getattr(document, name))]
    rows += [("media type", document.media_type)] if document.media_type != "text/html" else []
    rows += [(f"fields.{name}", json_line(value).decode()) for name, value in document.fields.items()]
    return list(table(rows))
