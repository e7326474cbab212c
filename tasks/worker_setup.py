"""Makes a worker of this app a fetch worker if its pool is gevent, and one for the other stages if not."""

import gc
import importlib
import logging
import resource
import sys
from contextlib import suppress
from typing import Any

import click
from celery import bootsteps, signals
from click.core import ParameterSource

from longline.core.queue_names import PINNED_QUEUE_PREFIX, shared_queue_of
from longline.runtime.celery_config import direct_queue
from longline.runtime.flower import adapt_flower
from longline.runtime.processes import share_fetchers_lock
from longline.tasks.application import app, fetching, is_fetch_worker, processing, servers
from longline.tasks.queue_subscriptions import HostQueues, pinned_queue
from longline.tasks.worker_steps import AnnouncePresence, ReclaimFromTheDead, ResizePool, WatchSchema

log = logging.getLogger(__name__)

_OPEN_FILES = 10_240  # the most that every macOS grants


class _Setup(bootsteps.Step):  # type: ignore[misc]
    def __init__(self, worker: Any, **options: Any) -> None:
        super().__init__(worker, **options)
        worker.has_own_size = _has_own_size(worker)
        if is_fetch_worker():
            _choose_fetch_queue(worker)
            _allow_many_sockets()
            _log_greenlet_errors()
            signals.worker_shutting_down.connect(_stop_fetching)
            _load_http_cache()
            fetching().capacity = worker.concurrency
            self._share = share_fetchers_lock(servers())
        else:
            if pin := pinned_queue(worker.app):
                raise SystemExit(f"longline: only a fetch worker can serve {PINNED_QUEUE_PREFIX}{pin}: add -P gevent")
            importlib.import_module("longline.pipeline.process_stages")  # once, before the children are made
            signals.worker_process_shutdown.connect(_finish_storing)
        gc.freeze()  # the collector need never look at the libraries again
        gc.set_threshold(20_000)  # a visit makes many objects and hardly any cycles


def _was_given(option: str) -> bool:
    """On Celery's command line, which hands the worker the default in place of an option that is missing."""
    context = click.get_current_context(silent=True)
    return context is not None and context.get_parameter_source(option) not in (None, ParameterSource.DEFAULT)


def _has_own_size(worker: Any) -> bool:
    can_resize = worker.pool_cls.__module__.endswith(("prefork", "gevent"))
    differs = worker.concurrency != worker.app.conf.worker_concurrency
    return differs or not can_resize or _was_given("concurrency") or _was_given("autoscale")


def _choose_fetch_queue(worker: Any) -> None:
    queues, pin = worker.app.amqp.queues, pinned_queue(worker.app)
    name = PINNED_QUEUE_PREFIX + pin if pin else shared_queue_of(worker.hostname)
    if _was_given("queues") and (ignored := sorted(queues.consume_from.keys() - {name})):
        log.warning("ignoring -Q %s: a fetch worker serves one %sNAME, or none", ",".join(ignored), PINNED_QUEUE_PREFIX)
    queues[name] = direct_queue(name)  # Celery's own choice would leave two keys behind at each start
    queues.select([name])


def _allow_many_sockets() -> None:
    """Each visit holds a socket, and the usual soft limit on open files is 1,024, or 256 on macOS."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _before_flower(**_: Any) -> None:
    context = click.get_current_context(silent=True)
    if context is not None and context.command.name == "flower":
        adapt_flower(servers())


def _load_http_cache() -> None:
    """Without its DynamoDB back end, for which it would spend half a second on loading boto3 if that is there."""
    if "boto3" not in sys.modules:
        sys.modules["boto3"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("requests_cache")
        finally:
            del sys.modules["boto3"]


def _stop_fetching(**_: Any) -> None:
    fetching().stopping.ask()


def _log_greenlet_errors() -> None:
    """gevent would print them between the log's lines."""
    import gevent

    def report(context: object, kind: Any, error: Any, traceback: Any) -> None:
        log.warning("a background job has failed: %s", error, exc_info=(kind, error, traceback))

    gevent.get_hub().print_exception = report  # type: ignore[method-assign,assignment]


def _finish_storing(**_: Any) -> None:
    if processing.cache_info().currsize:
        processing().finish()


app.steps["worker"].add(_Setup)
app.steps["consumer"].update((HostQueues, ResizePool, AnnouncePresence, WatchSchema, ReclaimFromTheDead))
signals.import_modules.connect(_before_flower, sender=app)
