"""From a data folder without a supervisor to running servers."""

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
from longline.runtime.private_servers.launch_plan import READY, LaunchPlan
from longline.runtime.private_servers.programs import Postgres
from longline.runtime.private_servers.server_paths import SUPERVISOR, ServerPaths

SLOW_START_SECONDS = 3


def prepare(paths: ServerPaths, notify: Callable[[str], None], cancelled: threading.Event) -> LaunchPlan:
    major = cluster.major_version(paths)
    postgres = binaries.find_postgres(major, notify, cancelled)
    redis = binaries.find_redis(notify, cancelled)
    identity = choose_identity(paths, [postgres, redis])
    with Lock(paths.lock(Postgres.name)) as lock:
        leftovers.take_over(paths, Postgres, lock)
        hand_over(paths, identity)
        if major is None:
            cluster.create(paths, postgres, identity, lock, cancelled)
            hand_over(paths, identity)
        cluster.prepare(paths, identity)
    folder = sockets.choose_folder(paths, identity.socket_folder_owner)
    return LaunchPlan(str(postgres), str(redis), str(folder), identity)


def start_supervisor(paths: ServerPaths, notify: Callable[[str], None], cancelled: threading.Event) -> None:
    """Call with the gate and a share of the users' lock. Returns when both servers answer."""
    plan = prepare(paths, notify, cancelled)
    with Lock(paths.lock(SUPERVISOR)) as lock, open(server_logs.open_log(paths.log(SUPERVISOR)), "ab") as log:
        lock.wait(cancelled)
        log_offset = log.tell()
        supervisor = subprocess.Popen(
            module_command("longline.runtime.private_servers.supervisor", plan.to_json()),
            env=module_environment(),
            cwd=paths.data,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            pass_fds=[lock.descriptor],
            start_new_session=True,  # out of reach of the terminal's Ctrl-C and hang-up
        )
    threading.Thread(target=supervisor.wait, name="longline-supervisor-reaper", daemon=True).start()
    assert supervisor.stdout is not None
    with supervisor.stdout, selectors.DefaultSelector() as selector:
        selector.register(supervisor.stdout, selectors.EVENT_READ)
        tell_at = time.monotonic() + SLOW_START_SECONDS
        while not selector.select(0):
            pause(cancelled)
            if time.monotonic() > tell_at:
                notify("Waiting for PostgreSQL, which may be recovering from an unclean stop")
                tell_at = float("inf")
        answer = os.fsdecode(supervisor.stdout.readline()).strip()
    if answer != READY:
        status = supervisor.wait()
        cause = server_logs.cause_in_log(paths.log(SUPERVISOR), log_offset, status)
        raise LonglineError(answer or f"the servers' supervisor failed: {cause}")
