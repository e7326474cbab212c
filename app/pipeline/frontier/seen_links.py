"""A bounded memory of the links that a batch already has, which spares PostgreSQL most seen-checks."""

from functools import lru_cache

from redis import Redis

from longline.core.batch import BatchRules, FoundLink
from longline.core.settings.model import Settings
from longline.core.urls.keys import is_padded
from longline.pipeline.frontier.bloom import BloomFilter
from longline.pipeline.policies.priority import WEAK

_MAX_LINKS = 300_000  # about 40 MB


class SeenLinks:
    """Only what is committed goes in, so a hit is always true. A miss is settled by the database."""

    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis = redis
        self._prefix = prefix
        self._depths: dict[tuple[int, int], dict[str, int]] = {}
        self._count = 0
        self._incarnation = 0

    def follow(self, incarnation: int) -> None:
        """Forgets all if the database may have lost commits: their links must be admitted again."""
        if incarnation != self._incarnation:
            self._incarnation, self._depths, self._count = incarnation, {}, 0

    def depths(self, rules: BatchRules) -> dict[str, int]:
        """The least depth at which each URL is known to have been admitted."""
        return self._depths.setdefault((rules.id, rules.revision), {})

    def unseen(self, rules: BatchRules, links: list[FoundLink], settings: Settings) -> list[FoundLink]:
        """Less those that the Bloom filter, if there is one, calls seen."""
        if settings.seen_filter != "bloom" or rules.max_depth is not None:
            return links
        hits = self._filter(settings).contains(rules.id, [link.id for link in links])
        return [link for link, hit in zip(links, hits, strict=True) if not hit or link.depth == 0]

    def remember(self, rules: BatchRules, links: list[FoundLink], settings: Settings) -> None:
        if settings.seen_filter == "bloom" and rules.max_depth is None:
            final = [link.id for link in links if not (link.weak or is_padded(link.url))]
            self._filter(settings).add(rules.id, final)
        if self._count >= _MAX_LINKS:
            self._depths.clear()
            self._count = 0
        for link in links:
            if is_padded(link.url):  # a plainer spelling must still get through
                continue
            self.depths(rules)[link.id] = WEAK if link.weak else link.depth
            self._count += 1

    def _filter(self, settings: Settings) -> BloomFilter:
        return shared_filter(self._redis, self._prefix, settings, self._incarnation)


def shared_filter(redis: Redis, prefix: str, settings: Settings, incarnation: int) -> BloomFilter:
    return _filter(redis, prefix, settings.bloom_capacity, settings.bloom_error_rate, incarnation)


_filter = lru_cache(maxsize=1)(BloomFilter)
