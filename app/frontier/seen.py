"""A bounded memory of the links that a batch already has, which spares PostgreSQL most seen-checks."""

from collections.abc import Iterable

from longline.frontier.rules import Link, Rules
from longline.urls.keys import is_padded

WEAK = 1 << 30  # as a depth: worse than any followed link
_MAX_LINKS = 300_000  # about 40 MB


class SeenLinks:
    """Only what is committed goes in, so a hit is always true. A miss is settled by the database."""

    def __init__(self, max_links: int = _MAX_LINKS) -> None:
        self._max_links = max_links
        self._depths: dict[tuple[int, int], dict[str, int]] = {}
        self._count = 0

    def depths(self, rules: Rules) -> dict[str, int]:
        """The least depth at which each URL is known to have been admitted."""
        return self._depths.setdefault((rules.id, rules.revision), {})

    def remember(self, rules: Rules, links: Iterable[Link]) -> None:
        if self._count >= self._max_links:
            self._depths.clear()
            self._count = 0
        for link in links:
            if is_padded(link.url):  # a plainer spelling must still get through
                continue
            self.depths(rules)[link.id] = WEAK if link.weak else link.depth
            self._count += 1
