"""Keeps a command's processes running until it is told to stop."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from longline.pipeline.stage import OUTAGES
from longline.runtime.servers import Servers
from longline.runtime.workers import Workers
from longline.state.connections import SERVER_ERRORS, server_trouble
from longline.state.worker_trouble import read_trouble

log = logging.getLogger(__name__)


def supervise(servers: Servers, workers: Workers, stopped: threading.Event, each_second: Callable[[], object]) -> None:
    """Nothing is started while a server is away, as it could only fail. Raises if the corpus is migrated meanwhile."""
    settings, said = servers.settings(), None
    try:
        while not stopped.is_set():
            try:
                settings = servers.settings()
                each_second()
                reported = read_trouble(servers.redis, servers.prefix)
                workers.tend()
                trouble = reported if workers.logs_elsewhere else None
                if settings.heartbeat_file and workers.are_working():
                    Path(settings.heartbeat_file).touch()
            except OSError as error:  # a full disk, or no room for another process
                trouble = str(error)
            except SERVER_ERRORS as error:
                trouble = server_trouble(error)
            if trouble and trouble != said:
                log.warning("%s", trouble)
            said = trouble
            stopped.wait(1.0)
        log.info("draining", extra={"seconds": settings.drain_seconds})
    finally:
        with suppress(*OUTAGES):
            workers.stop(settings.drain_seconds if stopped.is_set() else 0)
    log.info("stopped")
