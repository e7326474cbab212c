"""Keeps a command's flags in the database for as long as it runs."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from longline.pipeline.stage import OUTAGES
from longline.runtime.servers import Servers
from longline.state.db.engine import transact
from longline.state.settings.live import CACHE_SECONDS
from longline.state.settings.stored import RunSettings

_SILENT_RUN_SECONDS = 3.0


class StoredFlags:
    def __init__(self, servers: Servers, flags: Mapping[str, Any]) -> None:
        self._engine = servers.engine
        self._stored = RunSettings(flags)
        self._renewed_at = self._in_effect_at = 0.0
        self.renew()
        servers.settings.flags = {}
        servers.settings.refresh()

    @property
    def are_in_effect(self) -> bool:
        """Whether workers that were running already have had time to read them."""
        return time.monotonic() > self._in_effect_at

    def renew(self) -> None:
        """To be called each second."""
        transact(self._engine, self._stored.renew)
        if time.monotonic() - self._renewed_at > _SILENT_RUN_SECONDS:
            self.drop_others(_SILENT_RUN_SECONDS)
            self._in_effect_at = time.monotonic() + CACHE_SECONDS
        self._renewed_at = time.monotonic()

    def drop_others(self, silent_for: float) -> None:
        transact(self._engine, lambda db: self._stored.drop_others(db, silent_for))

    def close(self) -> None:
        with suppress(*OUTAGES):
            transact(self._engine, self._stored.end)
