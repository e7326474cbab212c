"""The program of each process that a command starts: Celery's command line, tied to its parent's life.

Arguments: the descriptor of a pipe that the parent holds open, then Celery's own.
"""

import os
import sys


def main() -> None:
    lifeline = int(sys.argv.pop(1))
    if "--pool=gevent" in sys.argv:
        from gevent import monkey

        monkey.patch_all()  # before anything else is imported

    import threading

    from celery.__main__ import main as celery

    threading.Thread(target=_die_with_parent, args=[lifeline], daemon=True).start()
    celery()


def _die_with_parent(lifeline: int) -> None:
    import select
    import signal

    select.select([lifeline], [], [])  # nothing is ever written: it becomes readable when the parent has gone
    os.killpg(0, signal.SIGKILL)  # this process leads its own group, which holds only its children


if __name__ == "__main__":
    main()
