"""Acts on the evidence on a host's walls: asks witnesses, fetches what is cleared or free again, and probes."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import Connection, Engine

from longline.core.walls import Phase, Wall, WallKind
from longline.pipeline.policies.walls import verdicts
from longline.pipeline.policies.walls.verdicts import BY_MAJORITY, MOST_ASKED, NEVER_DOCUMENTS, WITNESSES
from longline.state import frontier, host_queues, hosts, walls
from longline.state.db.engine import database_time, transact
from longline.state.frontier import Turn


def settle(connection: Connection, host: int, own: Iterable[Wall], batch: int | None) -> list[Wall]:
    """For a host that the caller has locked, with witnesses from `batch`. Gives the walls that now begin to stand."""
    own, now = list(own), database_time(connection)
    most = 2 * max((wall.size for wall in own if verdicts.needs_majority(wall)), default=WITNESSES) + 1
    documents = walls.count_documents(connection, host, batch, max(most, 2 * WITNESSES))
    kept, risen, witnesses = [], [], list[str]()
    for wall in own:
        if wall.phase is Phase.LIFTED:
            _fetch(connection, walls.held_by(connection, wall.id))
        if wall.phase is Phase.LIFTED or _is_spent(wall):
            walls.remove(connection, wall.id)
            continue
        kept.append(wall)
        if wall.ended_at is None and wall.size > 0:
            stood = wall.phase is Phase.STANDING
            witnesses = _weigh(connection, wall, documents, batch, witnesses) or witnesses
            if wall.phase is Phase.STANDING and not stood:
                walls.doubt_again(connection, wall.id)
                risen.append(wall)
        wall.probe_at = (wall.probe_at or verdicts.next_probe(wall, now)) if _is_probed(wall) else None
    shut = next((wall for wall in kept if verdicts.shuts_host(wall, documents)), None)
    until = None  # the witnesses come first
    if shut and shut.witnessed:
        until = shut.probe_at = verdicts.next_probe(shut, now)
    walls.save(connection, kept)
    if hosts.set_wall(connection, host, shut.description if shut else None, until):
        host_queues.wake_hosts(connection, [host])
    return risen


def _is_spent(wall: Wall) -> bool:
    if wall.likeness.kind is WallKind.REFUSED and wall.phase is Phase.SUSPECTED and wall.sound_since:
        return True
    return wall.size <= 0 and not (wall.harmless or wall.ended_at)


def _is_probed(wall: Wall) -> bool:
    return wall.size > 0 and (wall.phase is Phase.STANDING or verdicts.awaits_clearing(wall))


def _weigh(connection: Connection, wall: Wall, documents: int, batch: int | None, on_the_way: list[str]) -> list[str]:
    """Gives the witnesses that it has asked. Those that are `on_the_way` for another wall will do for this one."""
    if verdicts.stands(wall, documents):
        wall.phase, wall.pending = Phase.STANDING, True
        if wall.witnessed or wall.host_answers or wall.awaited:
            return []
        wall.witnessed = not (asked := _ask(connection, wall, batch, WITNESSES))
        return asked
    if wall.phase is Phase.STANDING and len(wall.asked) < MOST_ASKED:  # the sample had misled
        wall.phase = Phase.SUSPECTED
    if not verdicts.awaits_clearing(wall):
        return []
    if len(wall.sound_since) < WITNESSES:
        if wall.awaited or len(wall.asked) >= MOST_ASKED:
            return []
        if shared := [page for page in on_the_way if page not in wall.sound_since]:
            wall.awaited, wall.asked = shared, wall.asked + shared
            return []
        if asked := _ask(connection, wall, batch, WITNESSES - len(wall.sound_since)):
            return asked
        if not (wall.host_answers or (wall.credible and not wall.asked)):
            wall.phase = Phase.SUSPECTED if wall.likeness.kind in BY_MAJORITY else Phase.STANDING
            return []
    _clear(connection, wall)
    return []


def _clear(connection: Connection, wall: Wall) -> None:
    """A suspect is asked for once more, and last: the outage may have ended, or others may yet join it."""
    kind = wall.likeness.kind
    wait = verdicts.CONFIRM_404_SECONDS if kind is WallKind.MISSING else 0
    _fetch(connection, walls.clear(connection, wall.id, new_too=kind not in NEVER_DOCUMENTS), Turn.LAST, wait)
    wall.pending, wall.asked, wall.awaited, wall.lead = False, [], [], 0
    wall.harmless = bool(wall.paths) and not wall.documents and kind not in (*NEVER_DOCUMENTS, *BY_MAJORITY)


def _ask(connection: Connection, wall: Wall, batch: int | None, count: int) -> list[str]:
    sample = walls.sample_documents(connection, wall, batch, {*wall.asked, *wall.sound_since})
    chosen = verdicts.choose_witnesses(wall, walls.latest_url(connection, wall.id), sample, count)
    wall.awaited, wall.asked = chosen, wall.asked + chosen
    _fetch(connection, chosen, Turn.FIRST, batch=batch)
    return list(chosen)


def _fetch(
    connection: Connection, ids: Collection[str], turn: Turn = Turn.USUAL, wait: float = 0, batch: int | None = None
) -> None:
    host_queues.wake(connection, frontier.add_rechecks(connection, ids, batch, turn, wait))


def probe_due_walls(engine: Engine, patience: float) -> None:
    with engine.connect() as connection:
        found = walls.due(connection, patience)
    for host, wall in found:
        transact(engine, partial(_probe, host=host, wall_id=wall, patience=timedelta(seconds=patience)))


def _probe(connection: Connection, host: int, wall_id: str, patience: timedelta) -> None:
    walls.lock_host(connection, host)
    own, now = walls.load(connection, host, [wall_id]), database_time(connection)
    if (wall := own.get(wall_id)) is None:
        return
    if (wall.ended_at or wall.began_at) + patience > now:
        if wall.probe_at and wall.probe_at <= now:
            _fetch(connection, walls.take_probe(connection, wall.id), Turn.FIRST)
            wall.probe_at, wall.asked, wall.awaited = verdicts.next_probe(wall, now), [], []
            if not wall.host_answers or verdicts.needs_majority(wall):
                _ask(connection, wall, None, 1)
            walls.save(connection, [wall])
    elif _is_probed(wall):
        _take_as_real(connection, wall, Phase.OUTLASTED, now)
        settle(connection, host, own.values(), None)
    elif wall.size > 0 and frontier.has_any(connection, walls.held_by(connection, wall.id)):
        wall.ended_at, wall.began_at = wall.ended_at and now, now  # its last fetches are still to come
        walls.save(connection, [wall])
    else:
        walls.remove(connection, wall.id)


def _take_as_real(connection: Connection, wall: Wall, phase: Phase, now: datetime) -> None:
    wall.phase, wall.ended_at, wall.pending, wall.awaited = phase, now, False, []
    _fetch(connection, walls.held_by(connection, wall.id))


def accept(connection: Connection, host: int) -> list[Wall]:
    """Takes all that the host's walls hold back as real, and gives those walls."""
    walls.lock_host(connection, host)
    own, now = walls.load(connection, host, walls.ids_of_host(connection, host)), database_time(connection)
    accepted = [wall for wall in own.values() if wall.size > 0 and wall.phase is not Phase.ACCEPTED]
    for wall in accepted:
        _take_as_real(connection, wall, Phase.ACCEPTED, now)
    settle(connection, host, own.values(), None)
    return accepted


def try_again(connection: Connection, batch_ids: Sequence[int] | None) -> None:
    """Queues all that walls hold back from these batches. A host that is still shut gets only a probe."""
    found = walls.of_batches(connection, batch_ids)
    open_for_probe(connection, {host for host, _ in found})
    for _, wall in found:
        held = walls.held_by(connection, wall)
        for batch in [None] if batch_ids is None else batch_ids:
            _fetch(connection, held, batch=batch)


def forget(connection: Connection, host: int, ids: Collection[str]) -> None:
    """For URLs that are purged. A wall quotes what they answered."""
    if not walls.walled_among(connection, [host]):
        return
    walls.lock_host(connection, host)
    holds, own = walls.holds_of(connection, ids), walls.load(connection, host, walls.ids_of_host(connection, host))
    walls.change_holds(connection, holds, {})
    for hold in holds.values():
        own[hold.wall].size -= 1
    for wall in own.values():
        if wall.size <= 0:
            wall.phase = Phase.LIFTED
    settle(connection, host, own.values(), None)


def try_host_again(connection: Connection, host: int) -> None:
    open_for_probe(connection, [host])
    for wall in walls.ids_of_host(connection, host):
        _fetch(connection, walls.held_by(connection, wall))


def open_for_probe(connection: Connection, host_ids: Collection[int]) -> None:
    host_queues.wake_hosts(connection, hosts.open_walled(connection, host_ids))
