"""Lists the cuts, and lifts them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, Engine

from longline.core.errors import LonglineError
from longline.core.reasons import Reason
from longline.core.urls.keys import host_id
from longline.pipeline.frontier.requeue import bring_back
from longline.pipeline.policies.traps.shapes import ANYWHERE
from longline.pipeline.policies.traps.yields import pack_yields, read_yields
from longline.state import host_yields


@dataclass(frozen=True, kw_only=True)
class Trap:
    host: str
    shape: str
    barren_pages: int
    lifted: bool


def list_traps(engine: Engine) -> Iterator[Trap]:
    return _traps(host_yields.shapes_with_cuts(engine))


def traps_of(connection: Connection, hosts: Iterable[str]) -> list[Trap]:
    return list(_traps(host_yields.shapes_of(connection, map(host_id, hosts))))


def _traps(shapes_by_host: Iterable[tuple[str, str]]) -> Iterator[Trap]:
    for host, shapes in shapes_by_host:
        for shape, own in sorted(read_yields(shapes).items()):
            if own.cut or own.lifted:
                yield Trap(host=host, shape=shape, barren_pages=own.barren, lifted=own.lifted)


def lift(connection: Connection, host: str, shape: str | None) -> int:
    """Ends one cut of a host, or all of them, for good. Returns how many URLs are queued again."""
    yields = read_yields(host_yields.lock_shapes(connection, host_id(host)))
    chosen = [name for name, own in yields.items() if (own.cut or own.lifted) and shape in (None, name)]
    for name in list(chosen):  # a parameter is cut for its path and for the whole host, and either would hold
        parameter = name.rpartition("?")[2] if "?" in name else "{token}" if "{token}" in name else None
        chosen += [
            other for other in yields if parameter and other.endswith(("?" + parameter, ANYWHERE + "/" + parameter))
        ]
    for name in chosen:
        yields[name].cut, yields[name].lifted = False, True
    host_yields.save_shapes(connection, host_id(host), pack_yields(yields))
    count = bring_back(connection, host_id(host), Reason.TRAP, chosen if shape else None)
    if not (chosen or count):
        raise LonglineError(f"{host} has no cut{f' of {shape}' if shape else ''}: `longline traps` lists them")
    return count
