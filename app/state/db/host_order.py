"""Connects to one of a URL's several hosts, and starts with the one that served last.

libpq starts from the top each time, so a host that is cut off would cost every new connection a timeout.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from psycopg2 import OperationalError, extensions

T = TypeVar("T", bound=extensions.connection)

_first: dict[tuple[str, ...], int] = {}


def connect_in_turn(connect: Callable[..., T], parameters: Mapping[str, Any], elsewhere: bool = False) -> T:
    """`elsewhere` leaves the host that served last to the end."""
    lists = {
        name: given.split(",") for name in ("host", "hostaddr", "port") if "," in (given := parameters.get(name, ""))
    }
    hosts = lists.get("host") or lists["hostaddr"]
    key = tuple(",".join(values) for values in lists.values())
    first = (_first.get(key, 0) + elsewhere) % len(hosts)
    turned = {name: ",".join(values[first:] + values[:first]) for name, values in lists.items()}
    try:
        with connect_deadline(parameters["connect_timeout"]):
            session = connect(**{**parameters, **turned})
    except OperationalError:
        _first[key] = (first + 1) % len(hosts)  # the deadline may have come before the others' turn
        raise
    ports = lists.get("port", [""] * len(hosts))
    for number, (host, port) in enumerate(zip(hosts, ports, strict=True)):
        if host == session.info.host and port in ("", str(session.info.port)):
            _first[key] = number
    return session


def connect_deadline(seconds: str | int) -> AbstractContextManager[object]:
    """For a fetch worker. It does its own waiting, and libpq then has no connect_timeout."""
    if extensions.get_wait_callback() is None or float(seconds) <= 0:
        return nullcontext()
    import gevent

    return gevent.Timeout(float(seconds), OperationalError("a host of database_url does not answer"))
