"""Grows and shrinks a running worker's pool as `fetch_concurrency` and `parse_processes` change."""

import logging
from typing import Any

from longline.core.settings.model import Settings
from longline.tasks.application import is_fetch_worker, pool_size

log = logging.getLogger(__name__)


def follow_settings(consumer: Any, settings: Settings) -> int:
    """Returns the size that the pool should have. A worker that was given `--concurrency` keeps that."""
    worker, pool = consumer.controller, consumer.pool
    wanted: int = worker.concurrency if worker.has_own_size else pool_size(settings)
    # Fewer messages are taken first: only an idle process can be ended.
    if step := wanted - worker.concurrency:
        log.info("resizing the pool", extra={"size": wanted})
        worker.concurrency = wanted
        consumer.initial_prefetch_count = wanted * consumer.prefetch_multiplier
        consumer._update_qos_eventually(step)
    present = pool.limit if is_fetch_worker() else pool.num_processes
    if wanted > present:
        pool.grow(wanted - present)
        pool.maintain_pool()  # its own timer would start the processes up to five seconds later
    elif wanted < present and is_fetch_worker():
        pool.shrink(present - wanted)
    elif wanted < present:
        _end_idle_processes(pool._pool, present - wanted)
    return wanted


def _end_idle_processes(pool: Any, most: int) -> None:
    """Celery's `shrink` also counts a process that is already ending, or one too young to hear the signal."""
    started = list(pool._fileno_to_inq.values())
    idle = [process for process in pool._iterinactive() if process in started and not process._controlled_termination]
    for process in idle[:most]:
        pool._processes -= 1
        process.terminate_controlled()
