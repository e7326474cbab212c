"""What the tests of the private servers share."""

import contextlib
import os
import subprocess
import sys
import time

import psutil
import psycopg2
import redis
from process_watch import mentions, words_of

COMMAND = """
import signal, sys
from pathlib import Path
from longline.runtime.private_servers.private import PrivateServers
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
with PrivateServers(Path(sys.argv[1])) as servers:
    try:
        print(servers.database_url, flush=True)
        sys.stdin.read()
    except KeyboardInterrupt:
        print("interrupted", flush=True)
        sys.stdin.read()
"""


def sql(url, *statements):
    """The rows of the last statement."""
    with contextlib.closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        for statement in statements:
            cursor.execute(statement)
        return cursor.fetchall() if cursor.description else None


def both_answer(servers):
    try:
        with redis.Redis.from_url(servers.redis_url) as client:
            return client.ping() and sql(servers.database_url, "SELECT 1") == [(1,)]
    except (psycopg2.OperationalError, redis.ConnectionError):
        return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def processes(data):
    """The supervisor and the servers of this data folder, known by its tag."""
    # Imported here, as tests/release also runs this module on releases that have it at another path.
    from longline.runtime.private_servers.server_paths import ServerPaths

    tag = ServerPaths(data).tag()
    return [process for process in psutil.process_iter() if mentions(process, tag)]


def process_with(data, word):
    """A child that is forked and has yet to run its own program looks like its parent."""
    return min((one for one in processes(data) if word in words_of(one)), key=lambda one: (one.create_time(), one.pid))


def supervisor(data):
    return process_with(data, "longline.runtime.private_servers.supervisor")


def postmaster(data):
    return process_with(data, "-D")


def kill_at_once(victims):
    """Stopped first, so that none sees another die."""
    for action in (psutil.Process.suspend, psutil.Process.kill):
        for victim in victims:
            with contextlib.suppress(psutil.NoSuchProcess):
                action(victim)


@contextlib.contextmanager
def command(data, **environment):
    """Another process that uses the servers until its input is closed."""
    with subprocess.Popen(
        [sys.executable, "-c", COMMAND, data],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        env=os.environ | environment,
    ) as process:
        yield process
