"""Raises the priority of queued URLs that are found again.

A process saves up each URL's gains until they would move it, so a URL costs a few writes however often it is found.
What it has saved may be lost: that changes an order, never an outcome.
"""

import math
from collections.abc import Collection

from sqlalchemy import Connection, text

from longline.pipeline.frontier.link_rules import Link
from longline.pipeline.frontier.outlinks import Followed
from longline.pipeline.policies.priority import RETRY_POINTS, rank_of
from longline.state.db.engine import as_json

# The gain that is worth a write, as a share of the cash that the URL has.
_FIRST_RAISE = 0.45
_LATER_RAISES = 1.5
_MAX_URLS = 300_000

# It never waits for a lock, and so cannot hold up a commit for long or be part of a deadlock.
_RAISE = text(f"""
    WITH found AS (
        SELECT f.ctid AS place, f.depth, ARRAY[f.merit[1] + g.cash, f.merit[2], greatest(f.merit[3], g.topic),
                                               least(f.merit[4], g.detour), f.merit[5], f.merit[6]] AS merit
        FROM json_to_recordset(:gains) AS g(id uuid, cash real, topic real, detour real), LATERAL (
            SELECT ctid, depth, merit FROM frontier WHERE url_id = g.id AND batch_id = :batch AND kind = 'page'
            FOR NO KEY UPDATE SKIP LOCKED) f
    ), raised AS (
        UPDATE frontier f SET merit = found.merit, rank = {rank_of("found")} + {RETRY_POINTS} * f.tries
        FROM found, batches b
        WHERE f.ctid = found.place AND f.ctid = ANY(ARRAY(SELECT place FROM found)) AND b.id = :batch
        RETURNING f.url_id, f.host_id, f.merit, f.rank
    ), lifted AS (
        UPDATE lanes l SET rank = better.rank FROM (
            SELECT host_id, best.rank FROM (SELECT host_id, min(rank) AS rank FROM raised GROUP BY 1) best, LATERAL (
                SELECT FROM lanes WHERE (host_id, batch_id, kind) = (best.host_id, :batch, 'page') AND rank > best.rank
                FOR NO KEY UPDATE SKIP LOCKED) locked
        ) better WHERE (l.host_id, l.batch_id, l.kind) = (better.host_id, :batch, 'page')
    )
    SELECT url_id, merit[1], merit[3] FROM raised
""")


class Savings:
    """One a process."""

    def __init__(self) -> None:
        self._short: dict[int, dict[str, float]] = {}  # by batch and URL: the cash still needed for a write
        self._marks: dict[int, dict[str, tuple[float, float]]] = {}  # the cash that a write needs, and the topic score

    def due(self, batch: int, followed: Followed, queued: Collection[Link]) -> list[dict[str, object]]:
        """Takes in a visit's gains, less those that went into its newly queued links, and gives those worth a write."""
        if sum(map(len, self._short.values())) > _MAX_URLS:
            self._short, self._marks = {}, {}
        short, marks = self._short.setdefault(batch, {}), self._marks.setdefault(batch, {})
        topics = followed.topics
        gains: list[dict[str, object]] = []
        fresh = {link.id for link in queued}
        for link_id, cash in followed.cash.items():
            left = short[link_id] = short.get(link_id, 0.0) - cash
            if (left <= 0 or (topics and link_id in marks)) and link_id not in fresh:
                mark, known_topic = marks.get(link_id, (0.0, 0.0))
                topic, detour = topics.get(link_id, (0.0, 0))
                if left <= 0 or topic > known_topic + 0.01:
                    gains.append({"id": link_id, "cash": max(mark - left, 1e-30), "topic": topic, "detour": detour})
                    short[link_id] = math.inf  # for good, unless the write finds it still queued
                    marks.pop(link_id, None)
        for link in queued:
            self._note(batch, link.id, link.merit.cash * _FIRST_RAISE, link.merit.topic)
        return gains

    def write(self, connection: Connection, batch: int, gains: list[dict[str, object]]) -> None:
        connection.execute(text("SET LOCAL synchronous_commit = off"))
        for link_id, cash, topic in connection.execute(_RAISE, {"batch": batch, "gains": as_json(gains)}):
            self._note(batch, link_id, cash * _LATER_RAISES, topic)

    def _note(self, batch: int, link_id: str, mark: float, topic: float) -> None:
        self._short[batch][link_id] = mark
        self._marks[batch][link_id] = mark, topic
