"""The Celery app, and the connections that each of its processes keeps. Nothing connects until it is needed."""

import os
import sys
from functools import cache
from typing import TYPE_CHECKING, Any

from celery.app.log import Logging
from celery.utils.log import mlevel

from longline.core.errors import LonglineError
from longline.core.queue_names import PERIODIC_QUEUE, RENDER_QUEUE
from longline.core.settings.model import Settings
from longline.runtime.celery_config import GuestCelery, celery_config
from longline.runtime.cores import usable_cores
from longline.runtime.logs import configure_logging
from longline.runtime.redis_fitness import require_fit
from longline.runtime.servers import Servers
from longline.state.connections import explained
from longline.state.settings.sources import local_layers

if TYPE_CHECKING:
    from longline.pipeline.fetch.fetch_stage import FetchStage
    from longline.pipeline.process_stages import ProcessStages

_MAX_CHILD_KILOBYTES = 300_000  # a parser's memory stays high after one huge page


class _Logging(Logging):  # type: ignore[misc]
    """In place of a `setup_logging` signal, which the host program's own workers would hear too."""

    def setup(
        self, loglevel: int | str | None = None, logfile: str | None = None, *_: Any, hostname: str = "", **__: Any
    ) -> bool:
        configure_logging(servers().settings(), hostname or "beat", mlevel(loglevel), logfile)
        return True


app = GuestCelery(log=_Logging)


def is_fetch_worker() -> bool:
    monkey = sys.modules.get("gevent.monkey")
    return monkey is not None and bool(monkey.is_module_patched("socket"))


def pool_size(settings: Settings) -> int:
    if any(argument.rpartition("=")[2] == RENDER_QUEUE for argument in sys.argv):
        return settings.render_processes
    return settings.fetch_concurrency if is_fetch_worker() else settings.parse_processes or usable_cores()


@cache
def _servers(_process: int) -> Servers:
    return Servers(local_layers(), pool_size=6 if is_fetch_worker() else 7)


def servers() -> Servers:
    return _servers(os.getpid())


# The two kinds of worker need different libraries, and each would start slower for loading the other's.
@cache
def fetching() -> "FetchStage":
    from longline.pipeline.fetch.fetch_stage import FetchStage

    return FetchStage(servers())


@cache
def processing() -> "ProcessStages":
    from longline.pipeline.process_stages import ProcessStages

    return ProcessStages(servers())


def _configuration() -> dict[str, Any]:
    try:
        with explained():
            corpus, settings = servers(), servers().settings()
            require_fit(corpus.redis, corpus.redis_url, corpus.prefix)
    except LonglineError as error:  # one line, where Celery would show a traceback
        raise SystemExit(f"longline: {error}") from None
    corpus.engine.dispose()  # a child must not inherit a connection
    fetches = is_fetch_worker()
    # Connections are made as they are needed, and the pool may grow.
    return celery_config(corpus.redis_url, corpus.prefix, connections=1_000_000) | {
        "worker_concurrency": pool_size(settings),
        # With 1, a gevent worker that is full sleeps for two seconds before it looks again.
        "worker_prefetch_multiplier": 2 if fetches else 1,
        "worker_max_memory_per_child": None if fetches else _MAX_CHILD_KILOBYTES,
        "worker_lost_wait": 1.0,
        "worker_proc_alive_timeout": 60.0,
        "worker_cancel_long_running_tasks_on_connection_loss": False,
        "beat_scheduler": "longline.tasks.beat:Scheduler",
        "beat_schedule": _beat_schedule(settings),
    }


def _beat_schedule(settings: Settings) -> dict[str, Any]:
    seconds = {
        "schedule": 1.0,
        "websub": 1.0,
        "index": 5.0,
        "rank": min(settings.rank_every, 60),
        "retain": min(max(settings.retention / 2, 1), 3600),
        "sweep": 900.0,
    }
    return {
        name: {
            "task": f"longline.{name}",
            "schedule": every,
            "options": {"queue": PERIODIC_QUEUE, "expires": max(every, 10)},
        }
        for name, every in seconds.items()
    }


app.add_defaults(_configuration)
