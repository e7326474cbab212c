"""Opens a corpus's PostgreSQL and Redis: private ones for a data folder, or those that two URLs name."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from redis import Redis, RedisError
from sqlalchemy import text

from longline.core.errors import LonglineError
from longline.core.settings.database_address import database_address
from longline.core.settings.redis_address import redis_address
from longline.plugins.runner import stop_plugins
from longline.runtime.private_servers.private import PrivateServers, has_cluster
from longline.state import repacking
from longline.state.connections import explained
from longline.state.db import schema
from longline.state.db.engine import open_engine
from longline.state.db.sessions import overruled_options
from longline.state.incarnations import follow_incarnations
from longline.state.redis_connections import open_redis
from longline.state.settings.live import LiveSettings
from longline.state.settings.sources import Layers


class Servers(ExitStack):
    """The one place where a process builds its connections and its settings. Closing it closes them."""

    def __init__(
        self,
        local: Layers,
        *,
        create: bool = False,
        upgrade: bool = False,
        notify: Callable[[str], None] = lambda line: None,
        pool_size: int = 10,
        flags: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        given = local.settings
        local.require_both_urls()
        self.local = local
        self.private = given.database_url is None
        self.database_url, self.redis_url = given.database_url or "", given.redis_url or ""
        self.where = given.data if self.private else database_address(self.database_url).label
        if overruled := not self.private and overruled_options(self.database_url):
            notify(f"Ignoring {', '.join(overruled)} in database_url's options: Longline sets its own")
        with ExitStack() as stack, explained():
            if self.private:
                if not create and not has_cluster(given.data_path):
                    raise self._no_corpus()
                private = stack.enter_context(PrivateServers(given.data_path, notify))
                self.database_url, self.redis_url = private.database_url, private.redis_url
            self.engine = open_engine(self.database_url, pool_size)
            stack.callback(self.engine.dispose)
            self.prefix = key_prefix(self._open_schema(create, upgrade, notify))
            self.settings = LiveSettings(self.engine, local, flags or {})
            stack.callback(stop_plugins)
            self.push(stack.pop_all())

    @cached_property
    def redis(self) -> Redis:
        """Connects on first use: reading a corpus needs no Redis."""
        redis = open_redis(self.redis_url)
        try:
            redis.ping()
        except (RedisError, ValueError) as error:
            raise LonglineError(f"cannot use Redis at {redis_address(self.redis_url).label}: {error}") from None
        self.callback(redis.close)
        return redis

    def _open_schema(self, create: bool, upgrade: bool, notify: Callable[[str], None]) -> str:
        with self.engine.connect() as connection:
            revision = schema.revision_of(connection)
        if revision is None and not create:
            raise self._no_corpus()
        # A data folder has no other workers that an upgrade could surprise.
        if revision is None or (revision < schema.REVISION and (upgrade or self.private)):
            schema.migrate(self.engine)
        else:
            schema.require_current(revision)
        follow_incarnations(self.engine)
        with self.engine.connect() as connection:
            corpus_id = str(connection.scalar(text("SELECT id FROM corpus")))
            unpacked = (upgrade or self.private) and repacking.is_left(connection)
        if unpacked:
            repacking.repack(self.engine, notify)
        return corpus_id

    def _no_corpus(self) -> LonglineError:
        if not self.private:
            return LonglineError(f"there is no corpus in {self.where}: `longline migrate` creates one")
        return LonglineError(f"there is no corpus in {self.where}: name another with --data, or start one with `crawl`")


def key_prefix(corpus_id: str) -> str:
    return f"longline:{corpus_id[:8]}:"
