"""Keeps a command's flags in the database for as long as it runs."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from longline.pipeline.stage import OUTAGES
from longline.runtime.servers import Servers
from longline.state.db.engine import transact
from longline.state.settings.live import CACHE_SECONDS
from longline.state.settings.stored import CommandFlags

log = logging.getLogger("longline")

_SILENT_RUN_SECONDS = 3.0


class StoredFlags:
    def __init__(
        self, servers: Servers, flags: Mapping[str, Any], batch_flags: Mapping[str, Any] | None = None
    ) -> None:
        """`batch_flags` are only for the batches on which the command works."""
        self._engine = servers.engine
        self._stored = CommandFlags(servers.settings.command, flags, batch_flags or {})
        self._for_corpus = bool(flags)
        self._renewed_at = self._in_effect_at = self._heard_at = 0.0
        self.renew()
        servers.settings.flags = {}
        floor = servers.settings.refresh().min_delay
        if flags.get("min_delay", floor) < floor:
            log.warning("min_delay stays %g: only `longline config set` lowers it", floor)

    @property
    def are_in_effect(self) -> bool:
        """Whether workers that were running already have had time to read them."""
        return time.monotonic() > self._in_effect_at

    @property
    def corpus_has_heard(self) -> bool:
        """The same, for a batch that needs none of the `batch_flags` and must not wait without need."""
        return time.monotonic() > self._heard_at or not self._for_corpus

    def renew(self) -> None:
        """To be called each second."""
        changed = transact(self._engine, self._stored.renew)
        if time.monotonic() - self._renewed_at > _SILENT_RUN_SECONDS:
            changed |= self.drop_others(_SILENT_RUN_SECONDS)
            self._in_effect_at = time.monotonic() + CACHE_SECONDS  # also for what was set in the meantime
        if changed:
            self._in_effect_at = self._heard_at = time.monotonic() + CACHE_SECONDS
        self._renewed_at = time.monotonic()

    def drop_others(self, silent_for: float) -> bool:
        return transact(self._engine, lambda db: self._stored.drop_others(db, silent_for))

    def close(self) -> None:
        with suppress(*OUTAGES):
            transact(self._engine, self._stored.end)
