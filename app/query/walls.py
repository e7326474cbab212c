"""The walls that stand, for `status`, `why` and a crawl's summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, text

from longline.core.urls.keys import host_id
from longline.core.walls import Phase, WallKind
from longline.state.batches import batch_filter

_SHOWN = 10
_COLUMNS = "(SELECT name FROM hosts WHERE id = host_id), kind, description, size, began_at, probe_at"
_STANDING = text(f"""
    SELECT {_COLUMNS} FROM walls w WHERE phase = 'standing'
      AND (:all OR EXISTS (SELECT FROM lanes WHERE host_id = w.host_id AND batch_id = ANY(:batches)))
    ORDER BY size DESC, began_at LIMIT {_SHOWN}
""")
_OF_HOST = text(f"SELECT {_COLUMNS} FROM walls WHERE phase = 'standing' AND host_id = :host ORDER BY size DESC")
_COUNTS = text("SELECT kind, count(*), sum(size) FROM walls WHERE phase = 'standing' GROUP BY 1")
_HOLDING = text(f"SELECT phase, cleared, {_COLUMNS} FROM held_urls JOIN walls ON id = wall WHERE url_id = :url")


@dataclass(frozen=True)
class StandingWall:
    host: str
    kind: str
    description: str
    urls: int  # held back
    since: datetime
    next_probe: datetime | None


@dataclass(frozen=True)
class Walls:
    largest: list[StandingWall]
    by_kind: dict[str, int]
    urls: int


def read_walls(connection: Connection) -> Walls:
    counts = connection.execute(_COUNTS).all()
    by_kind = dict.fromkeys(map(str, WallKind), 0) | {kind: count for kind, count, _ in counts}
    return Walls(standing_walls(connection, None), by_kind, sum(urls for *_, urls in counts))


def standing_walls(connection: Connection, batches: Sequence[int] | None) -> list[StandingWall]:
    """The largest few, on the hosts of these batches."""
    return [StandingWall(*row) for row in connection.execute(_STANDING, batch_filter(batches))]


def walls_of(connection: Connection, host: str) -> list[StandingWall]:
    return [StandingWall(*row) for row in connection.execute(_OF_HOST, {"host": host_id(host)})]


def explain_hold(connection: Connection, url_id: str, patience: float) -> tuple[str, datetime | None] | None:
    """If the URL's last answer is held back: why, in words, and when its wall is next probed."""
    if (row := connection.execute(_HOLDING, {"url": url_id}).first()) is None:
        return None
    phase, cleared, *rest = row
    wall = StandingWall(*rest)
    accept = f"`longline hosts accept {wall.host}`"
    if phase == Phase.STANDING:
        end = f"{wall.since + timedelta(seconds=patience):%Y-%m-%d %H:%M %Z}"
        note = f"its host is behind a wall ({wall.description}), which {accept} takes as real, as happens on {end}"
    elif wall.kind in (WallKind.LOGIN, WallKind.CHALLENGE) and phase != Phase.ACCEPTED and not wall.next_probe:
        note = f"its last answer is no document ({wall.description}); {accept} overrules that"
    elif cleared or phase != Phase.SUSPECTED:
        note = f"its last answer ({wall.description}) will be taken as real if it comes again"
    else:
        note = f"its last answer ({wall.description}) is not believed until other pages of its host have answered"
    return note, wall.next_probe
