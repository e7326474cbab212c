"""On a worker's path, this makes the parsers fail on pages whose URL asks for it: /fast-raises, /both-crashes, …"""

import os
import re
import signal
import sys


def _fail(how):
    if how == "raises":
        raise ValueError("a planted fault")
    if how == "crashes":
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "sticks":  # in native code, where no Python signal handler runs
        sum(range(10**12))
    while True:
        pass


def _faulty(parser, names):
    def parse(body, url, *rest):
        if found := re.search(rf"/(?:{names})-(\w+)", url):
            _fail(found[1])
        return parser(body, url, *rest)

    return parse


if {"--pool=prefork", "longline.pipeline.importing.parser_process"} & set(sys.orig_argv):
    from longline.content.html import fallback, page

    page.parse_page = _faulty(page.parse_page, "fast|both")
    fallback.parse_with_soup = _faulty(fallback.parse_with_soup, "both")
