"""Flower's address and process. It is read-only, and stays on loopback unless it has a password."""

import asyncio
import ipaddress
import logging
import os
from ast import literal_eval
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from longline.core.errors import UsageError
from longline.core.settings.model import Settings
from longline.core.units import count_of, duration
from longline.runtime.endpoint import listen, url_of
from longline.runtime.processes import Child
from longline.runtime.roles import ProcessRole
from longline.runtime.servers import Servers

USER = "longline"
# Flower would keep 100,000 tasks, and every worker that ever ran: each start has a name of its own.
_LIMITS = ("--max_tasks=10000", "--purge_offline_workers=600")
_COLUMNS = "name,args,result,state,received,runtime,worker"
_OPTIONS = ("--read_only", f"--conf={os.devnull}", "--logging=none", *_LIMITS)
_NO_TICKET = (ValueError, SyntaxError, TypeError, KeyError)
_REFRESH_MILLISECONDS = 10_000


def flower_address(settings: Settings) -> str:
    address = settings.flower_address or ("0.0.0.0" if settings.flower_password else "127.0.0.1")
    if not (settings.flower_password or ipaddress.ip_address(address).is_loopback):
        raise UsageError(f"Flower at {address} would be open to the network: set flower_password")
    return address


def flower_greeting(settings: Settings) -> str:
    login = f", for the user {USER} with flower_password" if settings.flower_password else ""
    return f"Flower is at {url_of(flower_address(settings), settings.flower_port)}{login}"


def flower_role(servers: Servers, settings: Settings) -> ProcessRole:
    address, port = flower_address(settings), settings.flower_port
    listen(address, port, "run Flower", "flower_address or flower_port").close()
    # The password goes by the environment, as every user of the machine can read arguments.
    password = settings.flower_password
    access = {"FLOWER_BASIC_AUTH": f"{USER}:{password}"} if password else {"FLOWER_UNAUTHENTICATED_API": "true"}
    arguments = ["flower", f"--address={address}", f"--port={port}", *_OPTIONS]
    return ProcessRole("flower", lambda _, log: Child(servers, arguments, log, variables=access))


def adapt_flower(servers: Servers) -> None:
    """In Flower's process, however it was started, once it has read its options and before it listens."""
    from tornado.options import options

    settings = servers.settings()
    if settings.flower_password and not (options.basic_auth or options.auth):
        options.basic_auth = [f"{USER}:{settings.flower_password}"]
    if not (options.address or options.basic_auth or options.auth):  # it would listen on every address
        options.address = "127.0.0.1"
    elif not options.address and settings.flower_address:
        options.address = settings.flower_address
    if options.tasks_columns == options._options["tasks-columns"].default:
        options.tasks_columns = _COLUMNS
    options.format_task = options.format_task or _legible
    _keep_queues_fresh()
    _measure_queues_with(servers)


def _legible(task: Any) -> Any:
    """Flower's pages, though not its API, pass it a copy of each task, with tickets as Python prints them."""
    with suppress(*_NO_TICKET):
        [ticket] = literal_eval(task.args)
        others = f" and {ticket['hosts'] - 1} more" if "hosts" in ticket else ""
        task.args = f"{ticket['batch']}: {ticket['host']}{others}, {count_of(ticket['pages'], 'page')}"
    with suppress(*_NO_TICKET):
        ticket = literal_eval(task.result)
        stored = f"{ticket['stored']} stored, " if "stored" in ticket else ""
        reason = f" ({ticket['reason']})" if "reason" in ticket else ""
        pace = f", {duration(ticket['seconds_a_page'])} a page" if "seconds_a_page" in ticket else ""
        task.result = f"{stored}{ticket['failed']} failed{reason}{pace}"
    return task


def _keep_queues_fresh() -> None:
    """Flower asks the workers for their queues only as it starts, and ours come and go."""
    from flower.app import Flower
    from tornado.ioloop import PeriodicCallback

    start = Flower.start

    def start_refreshing(flower: Flower) -> None:
        PeriodicCallback(flower.update_workers, _REFRESH_MILLISECONDS).start()
        start(flower)

    Flower.start = start_refreshing
    logging.getLogger("flower.inspector").setLevel(logging.ERROR)  # it warns whenever no worker runs


class _Broker:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers

    async def queues(self, names: Sequence[str]) -> list[dict[str, Any]]:
        return await asyncio.to_thread(self._lengths, names)

    def _lengths(self, names: Sequence[str]) -> list[dict[str, Any]]:
        with self._servers.redis.pipeline() as pipe:
            for name in names:
                pipe.llen(self._servers.prefix + name)
            return [{"name": name, "messages": length} for name, length in zip(names, pipe.execute(), strict=True)]


def _measure_queues_with(servers: Servers) -> None:
    """Flower's own client would know neither the URL's TLS options, nor more than one Sentinel."""
    from flower.views import BaseHandler

    BaseHandler.get_broker = lambda _: _Broker(servers)
