"""The program that runs plug-ins for one Longline process, so that none can hang, end or corrupt that process.

Its argument is the descriptor of a socket, and it ends when that is closed.
"""

import faulthandler
import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import msgpack

from longline.core.errors import LonglineError
from longline.core.plain_text import one_line, plain
from longline.core.settings.plugin_names import Kind
from longline.plugins import results
from longline.plugins.loading import Plugin, import_last_from, load
from longline.plugins.protocols import Candidate, Link, Page, Resource
from longline.plugins.wire_format import LENGTH, CallRequest, Description, LoadRequest, PluginAnswer, framed

_MAX_TRACE = 5000
# What each kind is given, and what checks its result.
_KINDS: dict[Kind, tuple[Callable[..., object], Callable[[object], object]]] = {
    "handler": (Resource, results.content_of),
    "filter": (Link, results.refusal_of),
    "scorer": (Candidate, results.points_of),
    "extractor": (Page, results.fields_of),
}
_decode = msgpack.Decoder(LoadRequest | CallRequest).decode
_loaded: dict[tuple[Kind, str], Plugin] = {}


def main() -> None:
    channel = socket.socket(fileno=int(sys.argv.pop()))
    channel.set_inheritable(False)
    channel.setblocking(True)  # gevent makes no other kind than non-blocking
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command
    # A crash, or the alarm of a deadline, prints where the plug-in was. The alarm then ends the process, even in
    # native code, and even if the parent is no longer there to do so.
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    import_last_from(os.getcwd())
    with suppress(OSError), channel.makefile("rb") as requests:
        while head := requests.read(LENGTH.size):
            request = _decode(requests.read(LENGTH.unpack(head)[0]))
            if isinstance(request, LoadRequest):
                channel.sendall(_answer(partial(_load, request), request.deadline))
            else:
                for argument in request.arguments:
                    channel.sendall(_answer(partial(_call, request, argument), request.deadline))
    signal.alarm(2)  # a plug-in's threads and exit handlers get a moment, and no more


def _load(request: LoadRequest) -> Description:
    import_last_from(*request.folders)
    _loaded[request.kind, request.name], description = load(request.kind, request.name)
    return description


def _call(request: CallRequest, argument: dict[str, Any]) -> object:
    make, check = _KINDS[request.kind]
    return check(_loaded[request.kind, request.name](make(**argument)))


def _answer(work: Callable[[], object], deadline: float) -> bytes:
    signal.setitimer(signal.ITIMER_REAL, deadline)
    try:
        return framed(PluginAnswer(work()))
    except (results.BadPlugin, LonglineError) as error:
        return framed(PluginAnswer(fault=one_line(str(error), 300)))
    except BaseException as error:  # sys.exit too
        fault = one_line(f"{type(error).__name__}: {error}", 300).removesuffix(":")
        return framed(PluginAnswer(fault=fault, raised=True, trace=_trace(error)))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _trace(error: BaseException) -> str:
    """From the plug-in's first frame on."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename == __file__:
        frames = frames.tb_next
    return plain("".join(traceback.format_tb(frames))[-_MAX_TRACE:].rstrip())


if __name__ == "__main__":
    main()
