"""Sends an event to a task of the user's own Celery app, from a process that does not have that app's code."""

import json
from typing import Any

from celery import Signature, maybe_signature
from kombu import Queue
from kombu.utils import json as kombu_json

from longline.core.errors import UsageError
from longline.core.events import CeleryTask
from longline.runtime.celery_config import GuestCelery

_COPIED = ("broker_transport_options", "broker_use_ssl", "broker_login_method", "task_serializer", "task_protocol")
_OF_TASK = ("queue", "exchange", "routing_key", "priority", "serializer", "compression", "ignore_result")


def frozen(given: Any, option: str) -> CeleryTask:
    """Settles now where the app would send it. A task stands for its plain signature."""
    signature = maybe_signature(given) if isinstance(given, dict) else given.s()
    steps = signature.unchain_tasks() if signature.subtask_type == "chain" else [signature]
    if not steps or any(step.subtask_type for step in steps):
        raise UsageError(f"{option} takes a task or a chain of tasks: start a group or a chord from within that task")
    first, app = steps[0], steps[0].app
    broker = app.conf.broker_write_url
    if app.conf.task_always_eager or not broker or str(broker).startswith("memory:"):
        raise UsageError(f"the Celery app of {first.task}, given for {option}, has no broker that others can reach")
    of_task = {
        name: value for name in _OF_TASK if (value := getattr(app.tasks.get(first.task), name, None)) is not None
    }
    options = app.amqp.router.route(of_task | dict(first.options), first.task, first.args, first.kwargs)
    queue, signatures = options.pop("queue", None), [{**first, "options": options}, *map(dict, steps[1:])]
    config = {name: app.conf[name] for name in _COPIED} | {"longline_secret_broker": broker}
    try:
        return CeleryTask(_plain(config), queue and _plain(_described(queue)), _plain(signatures))
    except TypeError as error:
        raise UsageError(
            f"{option} is kept as JSON, and so are its arguments and its broker's options: {error}"
        ) from None


def send_event(task: CeleryTask, event: dict[str, Any], deadline: float) -> None:
    """The event is the first argument, as a parent's result would be, and its id is the task's."""
    config, (first, *rest) = _restored(task.config), _restored(task.signatures)
    patience = {"socket_timeout": deadline, "socket_connect_timeout": deadline, "confirm_publish": True}
    config["broker_transport_options"] = patience | config["broker_transport_options"] | {"max_retries": 0}
    arguments = first["args"] if first["immutable"] else [event, *first["args"]]
    options = first["options"] | {"task_id": event["id"], "retry": False, "add_to_parent": False}
    if task.queue:
        options["queue"] = Queue.from_dict(**task.queue)
    with GuestCelery() as app:
        app.conf.update(config, broker_connection_timeout=deadline)
        chain = [Signature(step, app=app) for step in reversed(rest)]
        with app.connection_for_write() as connection:
            app.send_task(first["task"], arguments, first["kwargs"], connection=connection, chain=chain, **options)


def _described(queue: Queue) -> dict[str, Any]:
    exchange = {"exchange": queue.exchange.name, "exchange_type": queue.exchange.type}
    durable = {"exchange_durable": queue.exchange.durable, "queue_durable": queue.durable}
    rest = {"routing_key": queue.routing_key, "queue_arguments": queue.queue_arguments}
    return {"queue": queue.name, **exchange, **durable, **rest}


def _plain(value: Any) -> Any:
    """Kombu marks dates, decimals and UUIDs, so that they come back as they were."""
    return json.loads(kombu_json.dumps(value))


def _restored(value: Any) -> Any:
    return kombu_json.loads(json.dumps(value))
