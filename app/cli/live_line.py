"""Progress on standard error: one live line on a terminal, and a plain line now and then elsewhere."""

import os
import shutil
import sys
from contextlib import suppress
from typing import IO, Self

from longline.cli.output import say
from longline.core.timer import Every

_CLEAR_LINE = "\r\x1b[K"


def is_terminal(stream: IO[str]) -> bool:
    return stream.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


class LiveLine:
    def __init__(self) -> None:
        self._live = is_terminal(sys.stderr)
        self.due = Every(0.5 if self._live else 5)

    def update(self, line: str) -> None:
        (self._draw if self._live else say)(line)

    def say(self, line: str) -> None:
        """A line that stays."""
        self._draw("")
        say(line)

    def clear(self) -> None:
        self._draw("")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._draw("")

    def _draw(self, line: str) -> None:
        if self._live:
            with suppress(OSError):
                print(_CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True)
