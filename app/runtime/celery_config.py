"""Celery's configuration, and an app that does not disturb other apps in its process."""

from typing import Any

from celery import Celery
from celery.loaders.app import AppLoader
from kombu import Exchange, Queue

from longline.core.queue_names import PERIODIC_QUEUE, PROCESS_QUEUES
from longline.core.settings.redis_address import redis_address

CONTROL_EXCHANGE = "longline"


class _Loader(AppLoader):  # type: ignore[misc]
    def read_configuration(self, env: str = "") -> dict[str, Any]:
        return {}  # CELERY_CONFIG_MODULE belongs to the host program


class GuestCelery(Celery):  # type: ignore[misc]
    """Never the current app, and it ignores the CELERY_* variables, which Celery lets overrule any configuration."""

    def __init__(self, log: type | None = None) -> None:
        super().__init__("longline", set_as_current=False, fixups=[], loader=_Loader, backend="disabled", log=log)

    def connection_for_read(self, url: str | None = None, **kwargs: Any) -> Any:
        return super().connection_for_read(url or self.conf.longline_secret_broker, **kwargs)

    def connection_for_write(self, url: str | None = None, **kwargs: Any) -> Any:
        return super().connection_for_write(url or self.conf.longline_secret_broker, **kwargs)


def direct_queue(name: str) -> Queue:
    """On the nameless exchange a queue is only a Redis list, and leaves no key behind once it is empty."""
    return Queue(name, Exchange(""), routing_key=name)


def celery_config(redis_url: str, prefix: str, connections: int = 10) -> dict[str, Any]:
    address = redis_address(redis_url)
    # Kombu shares a pool among connections whose URLs are alike, and reads nothing else from this one.
    broker = f"redis://longline-{id(address)}"
    return {
        "longline_secret_broker": broker,
        "broker_url": broker,
        "broker_transport": "longline.runtime.broker:Transport",
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "broker_channel_error_retry": True,  # a worker outlasts a Redis that is full
        "broker_transport_options": {
            "address": address,
            "global_keyprefix": prefix,
            "priority_steps": [0],  # each step is one more key for every queue in every poll
            "max_connections": connections,  # every greenlet acknowledges through this pool, which does not wait
            "socket_timeout": 20,
            "socket_connect_timeout": 5,
            "body_encoding": None,
        },
        "control_exchange": CONTROL_EXCHANGE,
        "event_exchange": "longline.events",
        "event_queue_prefix": "longline.events",
        "accept_content": ["json"],
        "task_queues": [Queue(name, routing_key=name) for name in (*PROCESS_QUEUES, PERIODIC_QUEUE)],
        "task_default_queue": PROCESS_QUEUES[0],
        "task_default_exchange": "longline.tasks",
        "task_routes": {name: {"queue": name} for name in PROCESS_QUEUES},
        "task_ignore_result": True,
        "result_backend_thread_safe": True,  # there is none, and else each greenlet would make its own
        "task_acks_late": True,
        "task_reject_on_worker_lost": True,
    }
