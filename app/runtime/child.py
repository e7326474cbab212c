"""The program of each process that a command starts: Celery or the HTTP endpoint, tied to its parent's life.

Arguments: the descriptor of a pipe that the parent holds open, then Celery's own, or `serve` and a socket's.
"""

import os
import sys


def main() -> None:
    lifeline = int(sys.argv.pop(1))
    if "--pool=gevent" in sys.argv:
        from gevent import monkey

        monkey.patch_all()  # before anything else is imported

    import threading

    def watch() -> None:
        threading.Thread(target=_die_with_parent, args=[lifeline], daemon=True).start()

    watch()
    if "--pool=prefork" in sys.argv:  # the pool's children must not rely on a process that may be killed too
        os.register_at_fork(after_in_child=watch)
    if sys.argv[1] == "serve":
        from longline.web.server import serve_inherited

        serve_inherited(int(sys.argv[2]))
    else:
        from celery.__main__ import main as celery

        sys.argv[1:1] = ["-q", "-A", "longline.tasks"]
        celery()


def _die_with_parent(lifeline: int) -> None:
    import select
    import signal

    select.select([lifeline], [], [])  # nothing is ever written: it becomes readable when the parent has gone
    os.killpg(0, signal.SIGKILL)  # this process leads its own group, which holds only its children


if __name__ == "__main__":
    main()
