"""The program that parses for an import. A page may crash a parser or hold it in native code, and must fail alone."""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from multiprocessing.connection import Connection
from typing import NamedTuple

from longline.core.errors import LonglineError
from longline.core.fetch_results import Downloaded, Redirected, Unusable
from longline.core.parse_results import PageResult
from longline.core.settings.model import Settings
from longline.pipeline.parse.page_parser import parse_pages
from longline.plugins.runner import stop_plugins


class Unparsed(NamedTuple):
    result: Downloaded | Redirected | Unusable
    dom: str | None
    settings: Settings


@dataclass(frozen=True)
class _Crashes:
    """How many parsers have died on the one page of a job."""

    number: int

    def count(self, page_id: str) -> int:
        return self.number

    def on_trial(self, page_id: str, strikes: int) -> None:
        pass


def _parse(pages: Sequence[Unparsed], crashes: int) -> Iterator[PageResult]:
    for _, group in groupby(pages, lambda page: id(page.settings)):
        alike = list(group)
        results = parse_pages([page.result for page in alike], alike[0].settings, _Crashes(crashes), lambda: None)
        for page, result in zip(alike, results, strict=True):
            assert isinstance(result, PageResult)
            yield _as_rendered(result, page.dom, page.settings) if page.dom and not crashes else result


def _as_rendered(page: PageResult, dom: str, settings: Settings) -> PageResult:
    from longline.net.browser.browser_messages import NotRendered, Rendered
    from longline.pipeline.render.rendered_page import with_dom, with_fields  # would double the time to start

    if page.archived and page.extracted and not page.extracted.media_type:
        with suppress(NotRendered):
            return with_fields(with_dom(page, Rendered(dom, None, [], None, False), settings), settings)
    return page


def _serve(parent: Connection) -> None:
    while True:
        pages, crashes = parent.recv()
        try:
            parent.send(list(_parse(pages, crashes)))
        except LonglineError as error:
            parent.send(str(error))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # its parent decides
    with suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])))
    stop_plugins()
