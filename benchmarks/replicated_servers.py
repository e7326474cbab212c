"""PostgreSQL with a streaming standby, and Redis with a replica and three Sentinels, each on a machine of its own."""

import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

import psycopg2
import redis
from namespaces import NOBODY, Machine, require, signal_all
from redis.backoff import NoBackoff
from redis.retry import Retry

from longline.runtime.private_servers.binaries import find_postgres, find_redis

_SERVICE = "crawl"


def sql(machine: Machine, *statements: str, database: str = "crawl") -> list[tuple[Any, ...]]:
    """The rows of the last, or none while the server is away."""
    place = {"host": machine.address, "user": "admin", "dbname": database, "connect_timeout": 5}
    with suppress(psycopg2.OperationalError), closing(psycopg2.connect(**place)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        for statement in statements:
            cursor.execute(statement)
        return cursor.fetchall() if cursor.description else []
    return []


class PostgresPair:
    """Longline's role is no superuser."""

    def __init__(self, primary: Machine, standby: Machine) -> None:
        self.primary, self.standby = primary, standby
        self.url = f"postgresql://crawler@{primary.address},{standby.address}/crawl"
        self.programs = find_postgres(None, print, threading.Event()).parent
        self._processes: dict[Machine, subprocess.Popen[bytes]] = {}
        primary.run(self.programs / "initdb", "-U", "admin", "-A", "trust", "-E", "UTF8", "cluster", user=NOBODY)
        rules = "host all all samenet trust\nhost replication all samenet trust\n"
        primary.run("tee", "-a", "cluster/pg_hba.conf", given=rules, user=NOBODY)
        self._start(primary)
        sql(primary, "CREATE ROLE crawler LOGIN", "CREATE DATABASE crawl OWNER crawler", database="postgres")
        self.make_standby()

    def make_standby(self) -> None:
        """From nothing, so an old primary never comes back as one."""
        if old := self._processes.get(self.standby):
            signal_all(old, signal.SIGKILL)
            old.wait()
        self.standby.let_back()
        self.standby.run("rm", "-rf", "cluster")
        source = ["-h", self.primary.address, "-U", "admin", "--checkpoint=fast", "--write-recovery-conf"]
        source += ["--create-slot", "--slot=standby"]
        self.standby.run(self.programs / "pg_basebackup", *source, "-D", "cluster", user=NOBODY)
        self._start(self.standby)
        require(lambda: self._replication() != [], "the standby streams")

    def replicate(self, *, synchronously: bool) -> None:
        names, state = ("*", "sync") if synchronously else ("", "async")
        sql(self.primary, f"ALTER SYSTEM SET synchronous_standby_names = '{names}'", "SELECT pg_reload_conf()")
        require(lambda: self._replication() == [(state,)], f"the standby is {state}")

    def signal_primary(self, number: int) -> None:
        signal_all(self._processes[self.primary], number)

    def promote(self) -> None:
        self.primary, self.standby = self.standby, self.primary
        alone = ["ALTER SYSTEM RESET synchronous_standby_names", "SELECT pg_reload_conf()"]
        if sql(self.primary, *alone, "SELECT pg_promote()") != [(True,)]:
            raise RuntimeError("the standby was not promoted")

    def _replication(self) -> list[tuple[Any, ...]]:
        return sql(self.primary, "SELECT sync_state FROM pg_stat_replication WHERE state = 'streaming'")

    def _start(self, machine: Machine) -> None:
        settings = ["--listen_addresses=*", "--unix_socket_directories=", "--max_connections=200"]
        settings += ["--dynamic_shared_memory_type=mmap"]
        self._processes[machine] = machine.start(
            "postgres", self.programs / "postgres", "-D", "cluster", *settings, user=NOBODY
        )
        require(lambda: sql(machine, "SELECT 1", database="postgres"), f"PostgreSQL answers on {machine.name}")


def ask(machine: Machine, *command: object, port: int = 6379) -> Any:
    """None while the server is away."""
    options = {"socket_timeout": 2, "socket_connect_timeout": 2, "retry": Retry(NoBackoff(), 0), "protocol": 2}
    with suppress(redis.RedisError), redis.Redis(machine.address, port, decode_responses=True, **options) as client:
        return client.execute_command(*command)
    return None


class RedisPair:
    """Each of the two machines has a Sentinel too, which is lost with it."""

    def __init__(self, first: Machine, second: Machine, arbiter: Machine) -> None:
        self._machines, self._arbiter = (first, second), arbiter
        sentinels = ",".join(f"{machine.address}:26379" for machine in (first, second, arbiter))
        self.url = f"redis+sentinel://{sentinels}/{_SERVICE}/0"
        own = ['save ""', "repl-diskless-sync-delay 0"]
        self.processes = {
            first: self._start(first, "redis", own),
            second: self._start(second, "redis", [*own, f"replicaof {first.address} 6379"]),
        }
        watch = [f"sentinel monitor {_SERVICE} {first.address} 6379 2", "port 26379"]
        watch += [f"sentinel down-after-milliseconds {_SERVICE} 5000", f"sentinel failover-timeout {_SERVICE} 10000"]
        for machine in (first, second, arbiter):
            self._start(machine, "sentinel", watch, "--sentinel")
        require(self.is_whole, "the Sentinels know the replica and each other")

    @property
    def primary(self) -> Machine:
        address = require(self._state, "a Sentinel answers")["address"]
        return next(machine for machine in self._machines if address == f"{machine.address}:6379")

    def is_whole(self) -> bool:
        links = [(ask(one, "INFO", "replication") or {}).get("master_link_status") for one in self._machines]
        state = self._state()
        return links.count("up") == 1 and (state.get("slaves"), state.get("sentinels")) == (1, 3)

    def consumers(self, machine: Machine) -> int:
        """The workers on it that are asking the primary for tasks."""
        clients = ask(self.primary, "CLIENT LIST") or []
        polling = (one for one in clients if one["cmd"] == "brpop" and int(one["idle"]) < 3)
        return sum(one["addr"].startswith(f"{machine.address}:") for one in polling)

    def _state(self) -> dict[str, Any]:
        return dict((ask(self._arbiter, "INFO", "sentinel", port=26379) or {}).get("master0", {}))

    @staticmethod
    def _start(machine: Machine, name: str, lines: Sequence[str], *options: str) -> subprocess.Popen[bytes]:
        machine.run("tee", f"{name}.conf", given="\n".join([*lines, "protected-mode no", ""]))
        return machine.start(name, find_redis(print, threading.Event()), f"{name}.conf", *options)
