"""What a process uses to reach a corpus, and the errors of a server that is away."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from kombu.exceptions import BatchPublishError
from kombu.exceptions import OperationalError as BrokerError
from redis import Redis, RedisError
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError

from longline.core.errors import LonglineError
from longline.state.db.engine import cause_of
from longline.state.settings.live import LiveSettings
from longline.state.settings.sources import Layers

REDIS_ERRORS = (RedisError, BrokerError, BatchPublishError)
SERVER_ERRORS = (OperationalError, InterfaceError, *REDIS_ERRORS)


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
    except (DBAPIError, *REDIS_ERRORS) as error:
        raise LonglineError(server_trouble(error)) from error


def server_trouble(error: Exception) -> str:
    if isinstance(error, DBAPIError):
        return f"cannot use PostgreSQL: {cause_of(error)}"
    if isinstance(error, BatchPublishError) and isinstance(error.__cause__, Exception):
        error = error.__cause__
    # redis-py quotes a pipeline's command, so that no two of its errors would read alike.
    return f"cannot use Redis: {cause_of(error).rpartition(' of pipeline caused error: ')[2]}"
