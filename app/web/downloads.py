"""Streams an export. A thread writes it into a socket, so a slow reader holds up nothing but its own download."""

import asyncio
import logging
import re
import socket
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import IO, Annotated, Literal, cast

from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import Field
from starlette.types import Receive, Scope, Send

from longline.core.errors import UsageError
from longline.core.moments import moment_of
from longline.query.export.export_plan import ExportPlan, plan_export
from longline.query.export.exporter import carry_out
from longline.state.db.engine import open_engine
from longline.web.limits import MOST_DOWNLOADS, STALL_SECONDS
from longline.web.parameters import DocumentFilters, Moment, Text, field_names
from longline.web.refusals import LATER, Refusal, blaming
from longline.web.safe_responses import attachment
from longline.web.served_corpus import ServedCorpus

log = logging.getLogger(__name__)

MEDIA_TYPES = {
    "jsonl": "application/x-ndjson",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "warc": "application/gzip",
    "wacz": "application/wacz",
}
_OPTION = re.compile(r"--([a-z-]+)")
_BLOCK = 65_536
_CONNECTIONS = 4  # one for the rows, and the rest to look up what has moved meanwhile


class ExportQuery(DocumentFilters):
    format: Literal["jsonl", "csv", "parquet", "warc", "wacz"] = "jsonl"
    fields: Annotated[list[Text], Field(description="Names, with commas; +markdown adds to the usual ones.")] = []
    distinct: Annotated[bool, Field(description="Leave out pages that are similar to another.")] = False
    links: Annotated[bool, Field(description="Give the links between pages instead.")] = False
    chunks: Annotated[bool, Field(description="Give each document in pieces, for embedding.")] = False
    chunk_size: int | None = None
    since: Annotated[Text | None, Field(description="Only what changed since this cursor; 0 is the beginning.")] = None
    skip_damaged: bool = False
    at: Annotated[Moment | None, Field(description="The corpus as it was then.")] = None
    versions: Annotated[bool, Field(description="Every capture of each page, as WARC or WACZ.")] = False


async def download(corpus: ServedCorpus, query: ExportQuery) -> Response:
    batches = await run_in_threadpool(corpus.batch_ids, query.batch)
    with ExitStack() as unless_begun:
        reader, writer = map(unless_begun.enter_context, socket.socketpair())
        reader.setblocking(False)
        writer.settimeout(STALL_SECONDS)
        output = cast(IO[bytes], unless_begun.enter_context(writer.makefile("wb", _BLOCK)))
        plan = _plan(query, output)
        if not corpus.downloads.acquire(blocking=False):
            raise Refusal(429, f"{MOST_DOWNLOADS} exports are under way, which is the limit", headers=LATER)
        unless_begun.pop_all()
    ending: Future[None] = Future()
    threading.Thread(target=_export, args=(corpus, plan, batches, writer, ending), daemon=True).start()
    blocks = _blocks(reader, ending)
    try:
        with blaming("since"):  # an error before the first block still gets a status of its own
            first = await anext(blocks, b"")
    except BaseException:
        reader.close()
        raise
    name = f"longline.{query.format}{'.gz' * (query.format == 'warc')}"
    return _Download(reader, _after(first, blocks), name, MEDIA_TYPES[query.format])


def _plan(query: ExportQuery, output: IO[bytes]) -> ExportPlan:
    options = query.model_dump(
        include={"duplicates", "distinct", "links", "since", "skip_damaged", "chunks", "chunk_size", "versions"}
    )
    try:
        filters = replace(query.filters, at=moment_of(query.at) if query.at else None)
        return plan_export(
            None, query.format, fields=field_names(query.fields), filters=filters, stream=output, **options
        )
    except UsageError as error:  # it names the options of the command line
        cause = _OPTION.sub(lambda found: found[1].replace("-", "_"), str(error).replace("--all", "--duplicates"))
        named = (word.removesuffix("s") for word in re.findall(r"\w+", cause.replace("chunk size", "chunk_size")))
        given = {name.removesuffix("s"): name for name in query.model_dump(exclude_defaults=True)}
        raise Refusal.of_fields({next((given[word] for word in named if word in given), "format"): cause}) from None


def _export(
    corpus: ServedCorpus, plan: ExportPlan, batches: list[int] | None, writer: socket.socket, ending: Future[None]
) -> None:
    engine = open_engine(corpus.servers.database_url, _CONNECTIONS).execution_options(holds_rows=True)
    try:
        carry_out(plan, engine, corpus.servers.settings().storage, batches, log.warning)
    except Exception as error:
        ending.set_exception(error)
    else:
        ending.set_result(None)
    finally:
        corpus.downloads.release()
        with writer, suppress(OSError):
            writer.shutdown(socket.SHUT_WR)
            assert plan.stream
            plan.stream.close()
        engine.dispose()


async def _blocks(reader: socket.socket, ending: Future[None]) -> AsyncIterator[bytes]:
    while block := await asyncio.get_running_loop().sock_recv(reader, _BLOCK):
        yield block
    ending.result()  # an error breaks the connection off, so that half an export is not taken for a whole one


async def _after(first: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield first
    async for block in rest:
        yield block
        await asyncio.sleep(0)  # neither side need ever wait, and other requests must have their turn


class _Download(StreamingResponse):
    def __init__(self, reader: socket.socket, blocks: AsyncIterator[bytes], name: str, media_type: str) -> None:
        super().__init__(blocks, headers=attachment(name), media_type=media_type)
        self._reader = reader

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._reader:  # closing it stops the writer
            await super().__call__(scope, receive, send)
