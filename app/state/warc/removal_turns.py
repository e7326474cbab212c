"""Retention, purges and repairs take turns step by step, so that none waits for another's whole run."""

from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import Connection, Engine

from longline.state.db.engine import transact
from longline.state.db.locks import REMOVAL_LOCK, take_lock

T = TypeVar("T")


def in_turn(engine: Engine, step: Callable[[Connection], T]) -> T:
    def work(connection: Connection) -> T:
        take_lock(connection, REMOVAL_LOCK)
        return step(connection)

    return transact(engine, work)


def until_done(engine: Engine, step: Callable[[Connection], int]) -> int:
    """Repeats a step until it counts nothing, and gives the sum."""
    total = 0
    while count := in_turn(engine, step):
        total += count
    return total
