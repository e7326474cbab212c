"""Lists the cuts, and lifts them."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, Engine, text

from longline.core.errors import LonglineError
from longline.core.urls.keys import host_id
from longline.pipeline.frontier.requeue import bring_back
from longline.pipeline.policies.traps.shapes import ANYWHERE
from longline.pipeline.policies.traps.yields import pack_yields, read_yields
from longline.state.db.engine import stream


@dataclass(frozen=True, kw_only=True)
class Trap:
    host: str
    shape: str
    barren_pages: int
    lifted: bool


_ALL = text("""
    SELECT h.name, y.shapes FROM host_yields y JOIN hosts h ON h.id = y.host_id WHERE y.shapes LIKE '%true%' ORDER BY 1
""")
_LOCK = text("SELECT shapes FROM host_yields WHERE host_id = :host FOR UPDATE")
_SAVE = text("UPDATE host_yields SET shapes = :shapes WHERE host_id = :host")


def list_traps(engine: Engine) -> Iterator[Trap]:
    for row in stream(engine, _ALL, {}):
        for shape, own in sorted(read_yields(row.shapes).items()):
            if own.cut or own.lifted:
                yield Trap(host=row.name, shape=shape, barren_pages=own.barren, lifted=own.lifted)


def lift(connection: Connection, host: str, shape: str | None) -> int:
    """Ends one cut of a host, or all of them, for good. Returns how many URLs are queued again."""
    key = {"host": host_id(host)}
    yields = read_yields(connection.scalar(_LOCK, key))
    chosen = [name for name, own in yields.items() if (own.cut or own.lifted) and shape in (None, name)]
    for name in list(chosen):  # a parameter is cut for its path and for the whole host, and either would hold
        parameter = name.rpartition("?")[2] if "?" in name else "{token}" if "{token}" in name else None
        chosen += [
            other for other in yields if parameter and other.endswith(("?" + parameter, ANYWHERE + "/" + parameter))
        ]
    for name in chosen:
        yields[name].cut, yields[name].lifted = False, True
    connection.execute(_SAVE, key | {"shapes": pack_yields(yields)})
    rules = [f"{name} " for name in chosen] if shape else [""]
    count = bring_back(connection, key["host"], "trap", rules)
    if not (chosen or count):
        raise LonglineError(f"{host} has no cut{f' of {shape}' if shape else ''}: `longline traps` lists them")
    return count
