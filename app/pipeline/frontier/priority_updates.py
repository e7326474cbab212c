"""Raises the priority of queued URLs that are found again.

A process saves up each URL's gains until they would move it, so a URL costs a few writes however often it is found.
What it has saved may be lost: that changes an order, never an outcome.
"""

import math
from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from longline.core.batch import FoundLink
from longline.pipeline.policies.priority import LEAST_OPIC, Followed
from longline.state import frontier, host_queues
from longline.state.db.engine import commit_without_sync
from longline.state.frontier import PriorityGain

# The gain that is worth a write, as a share of the OPIC score that the URL has.
_FIRST_RAISE = 0.45
_LATER_RAISES = 1.5
_MAX_URLS = 300_000


class PriorityUpdates:
    """One a process."""

    def __init__(self) -> None:
        self._short: dict[int, dict[str, float]] = {}  # by batch and URL: the gain still needed for a write
        self._marks: dict[int, dict[str, tuple[float, float]]] = {}  # the gain that a write needs, and the topic score

    def due(self, batch: int, followed: Followed, queued: Collection[FoundLink]) -> list[PriorityGain]:
        """Takes in a visit's gains, less those that went into its newly queued links, and gives those worth a write."""
        if sum(map(len, self._short.values())) > _MAX_URLS:
            self._short, self._marks = {}, {}
        short, marks = self._short.setdefault(batch, {}), self._marks.setdefault(batch, {})
        topics, gains = followed.topics, []
        fresh = {link.id for link in queued}
        for link_id, gain in followed.opic.items():
            left = short[link_id] = short.get(link_id, 0.0) - gain
            if (left <= 0 or (topics and link_id in marks)) and link_id not in fresh:
                mark, known_topic = marks.get(link_id, (0.0, 0.0))
                topic, steps = topics.get(link_id, (0.0, 0))
                if left <= 0 or topic > known_topic + 0.01:
                    gains.append(PriorityGain(link_id, max(mark - left, LEAST_OPIC), topic, steps))
                    short[link_id] = math.inf  # for good, unless the write finds it still queued
                    marks.pop(link_id, None)
        for link in queued:
            self._note(batch, link.id, link.features.opic * _FIRST_RAISE, link.features.topic)
        return gains

    def write(self, connection: Connection, batch: int, gains: Sequence[PriorityGain]) -> None:
        commit_without_sync(connection)
        best: dict[int, float] = {}
        for url in frontier.raise_priorities(connection, batch, gains):
            self._note(batch, url.id, url.opic * _LATER_RAISES, url.topic)
            best[url.host] = min(url.rank, best.get(url.host, math.inf))
        host_queues.improve_ranks(connection, batch, best)

    def _note(self, batch: int, link_id: str, mark: float, topic: float) -> None:
        self._short[batch][link_id] = mark
        self._marks[batch][link_id] = mark, topic
