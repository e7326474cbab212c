"""What a process uses to reach a corpus, and the errors of a server that is away."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from kombu.exceptions import OperationalError as BrokerError
from redis import Redis, RedisError
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError

from longline.core.errors import LonglineError
from longline.state.db.engine import cause_of
from longline.state.settings.live import LiveSettings
from longline.state.settings.sources import Layers

SERVER_ERRORS = (OperationalError, InterfaceError, RedisError, BrokerError)


class Connections(Protocol):
    """An open corpus, whoever runs its servers."""

    database_url: str
    redis_url: str
    engine: Engine
    prefix: str  # of the corpus's Redis keys
    local: Layers  # the settings of this process's own file and environment
    settings: LiveSettings

    @property
    def redis(self) -> Redis: ...


@contextmanager
def explained() -> Iterator[None]:
    """Turns the drivers' errors into one line that names the cause."""
    try:
        yield
    except (DBAPIError, RedisError, BrokerError) as error:
        raise LonglineError(server_trouble(error)) from error


def server_trouble(error: Exception) -> str:
    return f"cannot use {'PostgreSQL' if isinstance(error, DBAPIError) else 'Redis'}: {cause_of(error)}"
