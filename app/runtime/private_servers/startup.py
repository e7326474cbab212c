"""From a data folder without a keeper to running servers."""

import os
import selectors
import subprocess
import threading
import time
from collections.abc import Callable

from longline.core.errors import LonglineError
from longline.runtime.private_servers import binaries, cluster, leftovers, server_logs, sockets
from longline.runtime.private_servers.children import module_command, module_environment
from longline.runtime.private_servers.file_locks import Lock, pause
from longline.runtime.private_servers.identity import choose_identity, hand_over
from longline.runtime.private_servers.launch_plan import READY, Plan
from longline.runtime.private_servers.programs import Postgres
from longline.runtime.private_servers.server_paths import Layout

SLOW_START_SECONDS = 3


def prepare(layout: Layout, notify: Callable[[str], None], cancelled: threading.Event) -> Plan:
    major = cluster.major_version(layout)
    postgres = binaries.find_postgres(major, notify, cancelled)
    redis = binaries.find_redis(notify, cancelled)
    identity = choose_identity(layout, [postgres, redis])
    with Lock(layout.lock(Postgres.name)) as lock:
        leftovers.take_over(layout, Postgres, lock)
        hand_over(layout, identity)
        if major is None:
            cluster.create(layout, postgres, identity, lock, cancelled)
            hand_over(layout, identity)
        cluster.prepare(layout, identity)
    folder = sockets.choose_folder(layout, identity.socket_folder_owner)
    return Plan(str(postgres), str(redis), str(folder), identity)


def start_keeper(layout: Layout, notify: Callable[[str], None], cancelled: threading.Event) -> None:
    """Call with the gate and a share of the users' lock. Returns when both servers answer."""
    plan = prepare(layout, notify, cancelled)
    with Lock(layout.lock("keeper")) as lock, open(server_logs.open_log(layout.log("keeper")), "ab") as log:
        lock.wait(cancelled)
        log_offset = log.tell()
        keeper = subprocess.Popen(
            module_command("longline.runtime.private_servers.supervisor", plan.to_json()),
            env=module_environment(),
            cwd=layout.data,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            pass_fds=[lock.descriptor],
            start_new_session=True,  # out of reach of the terminal's Ctrl-C and hang-up
        )
    threading.Thread(target=keeper.wait, name="longline-keeper-reaper", daemon=True).start()
    assert keeper.stdout is not None
    with keeper.stdout, selectors.DefaultSelector() as selector:
        selector.register(keeper.stdout, selectors.EVENT_READ)
        tell_at = time.monotonic() + SLOW_START_SECONDS
        while not selector.select(0):
            pause(cancelled)
            if time.monotonic() > tell_at:
                notify("Waiting for PostgreSQL, which may be recovering from an unclean stop")
                tell_at = float("inf")
        answer = os.fsdecode(keeper.stdout.readline()).strip()
    if answer != READY:
        status = keeper.wait()
        cause = server_logs.cause_in_log(layout.log("keeper"), log_offset, status)
        raise LonglineError(answer or f"the servers' keeper failed: {cause}")
