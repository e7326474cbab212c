"""The program of each process that a command starts, tied to its parent's life.

Arguments: descriptors, parted by commas, of which the first is a pipe that the parent holds open; then Celery's own
arguments, `dispatch`, `rank`, or `serve`, whose socket is the second descriptor.
"""

import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def run(parent_pipe: int, *inherited: int) -> None:
    if "--pool=gevent" in sys.argv:
        from gevent import monkey

        monkey.patch_all()  # before anything else is imported

    import threading
    import warnings

    from longline.runtime.spares import keep_titles

    _keep_freed_memory()
    keep_titles()
    sys.stdout = sys.stderr  # what a plug-in prints belongs in the log
    warnings.filterwarnings("ignore", "You're running the worker with superuser")  # as the command that started it is

    def watch() -> None:
        threading.Thread(target=_die_with_parent, args=[parent_pipe], daemon=True).start()

    watch()
    if "--pool=prefork" in sys.argv:  # the pool's children must not rely on a process that may be killed too
        os.register_at_fork(after_in_child=watch)
    if sys.argv[1] in ("serve", "dispatch", "flower", "rank"):
        _run_own(sys.argv[1], *inherited)
    else:
        _run_celery()


def _keep_freed_memory() -> None:
    """glibc would hand each visit's megabytes back to the system, and fault them in again for the next."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 8_000_000)
        mallopt(_M_TRIM_THRESHOLD, 8_000_000)


def _run_celery() -> None:
    """Without the `celery` program, which loads all its commands and plug-ins: 16 MB in each process."""
    from importlib import import_module

    import click
    from celery.app.utils import find_app
    from celery.bin.base import CLIContext

    app, name = find_app("longline.tasks"), sys.argv[1]
    command = getattr(import_module("flower.command" if name == "flower" else f"celery.bin.{name}"), name)
    click.Group(commands=[command]).main(obj=CLIContext(app, no_color=False, workdir=None, quiet=True))


def _run_own(role: str, *inherited: int) -> None:
    import socket

    from longline.core.errors import LonglineError
    from longline.runtime.endpoint import ENDPOINT_CONNECTIONS
    from longline.runtime.logs import configure_logging
    from longline.runtime.servers import Servers
    from longline.state.connections import explained
    from longline.state.settings.sources import local_layers

    try:
        pool = ENDPOINT_CONNECTIONS if role == "serve" else 10
        with explained(), Servers(local_layers(), pool_size=pool) as servers:
            configure_logging(servers.settings(), role)
            if role == "serve":
                from longline.web.server import serve

                serve(servers, socket.socket(fileno=inherited[0]))
            elif role == "flower":  # unlike a worker or beat, it does not ask the app to set up its logs
                _run_celery()
            elif role == "rank":
                from longline.query.graph.pagerank import rank_if_older

                rank_if_older(servers.engine, servers.settings().rank_every)
            else:
                from longline.runtime.dispatcher_process import dispatch_forever

                dispatch_forever(servers)
    except LonglineError as error:
        sys.exit(f"longline: {error}")


def _die_with_parent(parent_pipe: int) -> None:
    import select
    import signal

    select.select([parent_pipe], [], [])  # nothing is ever written: it becomes readable when the parent has gone
    os.killpg(0, signal.SIGKILL)  # this process leads its own group, which holds only its children


if __name__ == "__main__":
    run(*map(int, sys.argv.pop(1).split(",")))
