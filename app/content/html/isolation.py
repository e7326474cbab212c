"""Keeps a page that makes a parser raise, crash or run long from taking its visit with it."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import Protocol

from longline.content.html import fallback, page
from longline.content.html.page import ParsedPage, ParseOptions
from longline.core.http.headers import Headers
from longline.core.plain_text import one_line

log = logging.getLogger(__name__)


class Strikes(Protocol):
    """Counts, outside this process, the parsers that died on each page."""

    def count(self, page_id: str) -> int: ...

    def on_trial(self, page_id: str, strikes: int) -> None: ...


class Unparsable(Exception):
    """Both parsers failed."""


class OutOfTime(BaseException):
    """Not an Exception, so that no parser can swallow it."""


def parse_safely(
    page_id: str,
    body: bytes | str,
    url: str,
    headers: Headers,
    options: ParseOptions,
    deadline: float,
    strikes: Strikes | None,
) -> tuple[ParsedPage, str | None]:
    """The page, and what went wrong with the fast parser if Beautiful Soup had to read it."""
    parsers = (page.parse_page, fallback.parse_with_soup)
    crashes = strikes.count(page_id) if strikes else 0
    trouble = "crashed or hung" if crashes else None
    for number in range(crashes, len(parsers)):
        if strikes:
            strikes.on_trial(page_id, number + 1)  # stands if the process dies
        try:
            with cpu_limit(deadline):
                parsed = parsers[number](body, url, headers, options)
        except OutOfTime:
            trouble = f"ran for more than {deadline:g} s"
        except Exception as error:
            trouble = one_line(f"raised {type(error).__name__}: {error}", 200)
        else:
            if strikes:
                strikes.on_trial(page_id, number)
            return parsed, trouble
        log.warning("the parser %s on %s", trouble, url)
    raise Unparsable(f"both parsers failed; the last {trouble}")


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Counts CPU time, so a busy machine fails no page. Native code ignores the first timer; the second kills it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    _install_handler()
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    signal.setitimer(signal.ITIMER_PROF, seconds * 1.5 + 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.setitimer(signal.ITIMER_PROF, 0)


def _give_up(_signal: int, _frame: FrameType | None) -> None:
    raise OutOfTime


@cache
def _install_handler() -> None:
    signal.signal(signal.SIGVTALRM, _give_up)
