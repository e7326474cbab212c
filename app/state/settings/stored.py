"""Settings kept in the database: those of `config set`, and those of a run, which last as long as it does."""

import uuid
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, text

from longline.core.errors import UsageError
from longline.core.settings.model import LOCATION_KEYS
from longline.core.settings.values import convert, require_known
from longline.state.db.engine import as_json
from longline.state.settings.sources import Layers

# Oldest first, so that the value set last wins. A run's values lapse a minute after it dies.
_READ = text("""
    SELECT key, value, run FROM settings
    WHERE renewed_at IS NULL OR renewed_at > now() - interval '1 minute' ORDER BY set_at
""")
_WRITE = text("""
    INSERT INTO settings
    SELECT key, :run, value, coalesce(:set_at, now()), CASE WHEN :run <> '' THEN now() END
    FROM jsonb_each(CAST(:values AS jsonb))
    ON CONFLICT (key, run) DO UPDATE
    SET value = excluded.value, set_at = excluded.set_at, renewed_at = excluded.renewed_at
""")
_UNSET = text("DELETE FROM settings WHERE key = :key AND run = ''")
_END_RUN = text("DELETE FROM settings WHERE run = :run")
# Live runs renew every second, and write again whatever this takes from them.
_DROP_STALE = text("DELETE FROM settings WHERE run <> :run AND renewed_at < now() - :age * interval '1 second'")


def stored_layers(connection: Connection, local: Layers) -> Layers:
    layers = local
    for row in connection.execute(_READ):
        layers = layers.under({row.key: row.value}, "a running crawl" if row.run else "config set")
    return layers


def set_value(connection: Connection, key: str, given: Any) -> None:
    if key in LOCATION_KEYS:
        raise UsageError(f"{key} says where the database is, so it cannot be kept there: use longline.toml")
    connection.execute(_WRITE, {"run": "", "set_at": None, "values": as_json({key: convert(key, given, "config set")})})


def unset_value(connection: Connection, key: str) -> None:
    require_known(key, "config unset")
    connection.execute(_UNSET, {"key": key})


class RunSettings:
    """The flags of one run, which every worker obeys while the run keeps renewing them."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = as_json({key: value for key, value in values.items() if key not in LOCATION_KEYS})
        self._run = uuid.uuid4().hex
        self._set_at: datetime | None = None

    def renew(self, connection: Connection) -> None:
        self._set_at = self._set_at or connection.scalar(text("SELECT now()"))
        connection.execute(_WRITE, {"run": self._run, "set_at": self._set_at, "values": self._values})

    def drop_others(self, connection: Connection, silent_for: float) -> None:
        connection.execute(_DROP_STALE, {"run": self._run, "age": silent_for})

    def end(self, connection: Connection) -> None:
        connection.execute(_END_RUN, {"run": self._run})
