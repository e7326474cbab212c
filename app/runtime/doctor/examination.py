"""Runs every check. It does not use `Servers`, which would stop at the first fault, and may migrate."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from redis import Redis, RedisError
from sqlalchemy import Engine, text

from longline.core.errors import LonglineError
from longline.core.settings.redis_address import redis_address
from longline.runtime.doctor import machine, postgres
from longline.runtime.doctor.report import Checklist, DoctorReport, Doubt, Skipped
from longline.runtime.preflight import require_usable
from longline.runtime.private_servers.private import PrivateServers, has_cluster
from longline.runtime.redis_fitness import greeting_of, require_fit
from longline.runtime.servers import key_prefix
from longline.state.db import schema
from longline.state.db.engine import database_time, open_engine
from longline.state.redis_connections import open_redis
from longline.state.settings.live import LiveSettings
from longline.state.settings.sources import Layers


def examine(local: Layers, notify: Callable[[str], None]) -> DoctorReport:
    local.require_both_urls()
    with _Examination(local, notify) as examination:
        return examination.run()


class _Examination(ExitStack):
    def __init__(self, local: Layers, notify: Callable[[str], None]) -> None:
        super().__init__()
        self._local = local
        self._notify = notify
        self._settings = local.settings  # until the corpus's own are read
        self._private = self._settings.database_url is None
        self._database_url, self._redis_url = self._settings.database_url or "", self._settings.redis_url or ""
        self._prefix = key_prefix("0" * 8)
        self._corpus: Engine | None = None
        self._list = Checklist()

    def run(self) -> DoctorReport:
        check = self._list.run
        check("packages", machine.packages)
        check("servers", self._find_servers)
        check("postgresql", lambda: postgres.version(self._database_url), needs="servers")
        check("pooler", lambda: postgres.pooler(self._database_url), needs="postgresql")
        check("database", lambda: postgres.database(self._engine), needs="pooler")
        check("privileges", lambda: postgres.privileges(self._engine), needs="pooler")
        check("schema", self._open_corpus, needs="pooler")
        check("redis", self._greet_redis, needs="servers")
        check("broker", self._try_redis, needs="redis")
        check("clocks", self._compare_clocks)
        check("settings", self._try_settings)
        check("storage", lambda: machine.storage(self._settings, self._corpus))
        check("browser", lambda: machine.browser(self._settings))
        return self._list.report()

    @cached_property
    def _engine(self) -> Engine:
        engine = open_engine(self._database_url, 1)
        self.callback(engine.dispose)
        return engine

    @cached_property
    def _redis(self) -> Redis:
        redis = open_redis(self._redis_url)
        self.callback(redis.close)
        return redis

    def _find_servers(self) -> str:
        if not self._private:
            return f"your own, named by {self._local.sources['database_url']} and {self._local.sources['redis_url']}"
        if not has_cluster(self._settings.data_path):
            raise Skipped(f"there is no corpus in {self._settings.data} yet, and no URLs name other servers")
        private = self.enter_context(PrivateServers(self._settings.data_path, self._notify))
        self._database_url, self._redis_url = private.database_url, private.redis_url
        return f"the private ones of {self._settings.data}"

    def _open_corpus(self) -> str:
        with self._engine.connect() as connection:
            revision = schema.revision_of(connection)
            if revision:
                self._prefix = key_prefix(str(connection.scalar(text("SELECT id FROM corpus"))))
        if self._private and revision and revision < schema.REVISION:
            raise Doubt(f"{revision}: the next command upgrades it to {schema.REVISION}")
        found = postgres.revision(self._engine)
        self._settings, self._corpus = LiveSettings(self._engine, self._local, {})(), self._engine
        return found

    def _greet_redis(self) -> str:
        label = redis_address(self._redis_url).label
        try:
            greeting = greeting_of(self._redis)
        except RedisError as error:
            raise LonglineError(f"cannot use Redis at {label}: {error}") from None
        return f"{greeting.get('server', 'redis').title()} {greeting.get('version', 'of unknown version')} at {label}"

    def _try_redis(self) -> str:
        require_fit(self._redis, self._redis_url, self._prefix)
        return "one primary with room, whose ACL allows our commands, keys and channels"

    def _compare_clocks(self) -> str:
        def of_postgres() -> float:
            with self._engine.connect() as connection:
                return database_time(connection).timestamp()

        def of_redis() -> float:
            answer: Any = self._redis.time()
            return float(answer[0] + answer[1] / 1e6)

        servers = (("PostgreSQL", "pooler", of_postgres), ("Redis", "broker", of_redis))
        return machine.clocks({name: ask for name, needs, ask in servers if self._list.passed(needs)})

    def _try_settings(self) -> str:
        require_usable(self._settings)
        return "their files, extras and plug-ins are on this machine"
