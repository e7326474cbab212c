"""Shows a crawl's progress: one live line on a terminal, and a plain line now and then elsewhere."""

import os
import shutil
import sys
import time
from collections import deque
from contextlib import suppress
from typing import Self

from longline.cli.output import say
from longline.corpus.progress import Progress, batch_progress, corpus_progress
from longline.runtime.every import Every
from longline.runtime.servers import Servers
from longline.runtime.stages import OUTAGES

_RATE_SECONDS = 20
_CLEAR_LINE = "\r\x1b[K"


class Meter:
    def __init__(self, servers: Servers, batch_id: int | None) -> None:
        self._servers = servers
        self._batch_id = batch_id
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._due = Every(0.5 if self._live else 5)
        self._began = time.monotonic()
        self._samples: deque[tuple[float, int]] = deque()
        self._trouble: str | None = None

    def show(self, trouble: str | None) -> None:
        if trouble and trouble != self._trouble:
            self._draw("")
            say(trouble)
        self._trouble = trouble
        if self._due():
            with suppress(*OUTAGES), self._servers.engine.connect() as connection:
                progress = batch_progress(connection, self._batch_id) if self._batch_id else corpus_progress(connection)
                (self._draw if self._live else say)(self._line(progress))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._draw("")

    def _draw(self, line: str) -> None:
        if self._live:
            with suppress(OSError):
                print(_CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True)

    def _line(self, progress: Progress) -> str:
        now = time.monotonic()
        self._samples.append((now, progress.stored + progress.duplicate + progress.redirected + progress.failed))
        while now - self._samples[0][0] > _RATE_SECONDS:
            self._samples.popleft()
        (then, before), (_, after) = self._samples[0], self._samples[-1]
        rate = (after - before) / (now - then) if now > then else 0.0
        minutes, seconds = divmod(int(now - self._began), 60)
        return (
            f"{minutes}:{seconds:02} {progress.stored:,} stored, {progress.queued + progress.in_flight:,} to go, "
            f"{progress.duplicate:,} duplicate, {progress.skipped:,} skipped, "
            f"{progress.failed + progress.gone:,} failed, "
            f"{max(rate, 0):.{0 if rate >= 10 else 1}f} pages/s"
        )
