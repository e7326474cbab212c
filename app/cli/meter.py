"""Shows a crawl's progress: one live line on a terminal, and a plain line now and then elsewhere."""

import time
from collections import deque
from contextlib import suppress

from longline.cli.live_line import LiveLine
from longline.pipeline.stage import OUTAGES
from longline.query.progress import Progress, overview
from longline.runtime.servers import Servers

_RATE_SECONDS = 20


class Meter(LiveLine):
    def __init__(self, servers: Servers, batch_id: int | None) -> None:
        super().__init__()
        self._servers = servers
        self._batch_id = batch_id
        self._began = time.monotonic()
        self._samples: deque[tuple[float, int]] = deque()
        self._trouble: str | None = None

    def show(self, trouble: str | None) -> None:
        if trouble and trouble != self._trouble:
            self.say(trouble)
        self._trouble = trouble
        if self.due():
            with suppress(*OUTAGES), self._servers.engine.connect() as connection:
                counts = overview(connection)
                progress = counts.batches[self._batch_id] if self._batch_id else counts.corpus
                self.update(self._line(progress))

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
