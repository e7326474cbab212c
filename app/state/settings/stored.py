"""Settings kept in the database: those of `config set`, and a command's flags, which last while it runs."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, text

from longline.core.errors import UsageError
from longline.core.settings.controls import Flag
from longline.core.settings.model import LOCATION_KEYS
from longline.core.settings.values import convert, require_known
from longline.state.db.engine import as_json
from longline.state.settings.sources import Layers

# Oldest first, so that the value set last wins. A run's values lapse a minute after it dies.
_READ = text("""
    SELECT key, value, run, for_all FROM settings
    WHERE renewed_at IS NULL OR renewed_at > now() - interval '1 minute' ORDER BY set_at
""")
_WRITE = text("""
    INSERT INTO settings
    SELECT key, :run, value, coalesce(:set_at, now()), CASE WHEN :run <> '' THEN now() END,
           key <> ALL(CAST(:own AS text[]))
    FROM jsonb_each(CAST(:values AS jsonb))
    ON CONFLICT (key, run) DO UPDATE
    SET value = excluded.value, set_at = excluded.set_at, renewed_at = excluded.renewed_at
""")
_ARE_LIVE = text("SELECT EXISTS (SELECT FROM settings WHERE run = :run AND renewed_at > now() - interval '55 s')")
_UNSET = text("DELETE FROM settings WHERE key = :key AND run = ''")
_END_RUN = text("DELETE FROM settings WHERE run = :run")
# Live runs renew every second, and write again whatever this takes from them.
_DROP_STALE = text("DELETE FROM settings WHERE run <> :run AND renewed_at < now() - :age * interval '1 second'")


def stored_layers(connection: Connection, local: Layers) -> Layers:
    return read_stored(connection, local)[0]


def read_stored(connection: Connection, local: Layers) -> tuple[Layers, dict[str, dict[str, Flag]]]:
    """The corpus's settings, and by command the flags that are only for its batches."""
    layers, by_command = local, dict[str, dict[str, Flag]]()
    for key, stored, command, for_all in connection.execute(_READ):
        if not for_all:
            value = convert(key, stored, "a running crawl")
            by_command.setdefault(command, {})[key] = Flag(value, value)
            continue
        if command and key == "min_delay" and stored < layers.settings.min_delay:  # a flag cannot lower the floor
            continue
        layers = layers.under({key: stored}, "a running crawl" if command else "config set")
        for flags in () if command else by_command.values():
            if key in flags:
                flags[key] = flags[key]._replace(in_force=layers.values[key])
    return layers, by_command


def set_value(connection: Connection, key: str, given: Any) -> None:
    if key in LOCATION_KEYS:
        raise UsageError(f"{key} says where the database is, so it cannot be kept there: use longline.toml")
    values = as_json({key: convert(key, given, "config set")})
    connection.execute(_WRITE, {"run": "", "set_at": None, "values": values, "own": []})


def unset_value(connection: Connection, key: str) -> None:
    require_known(key, "config unset")
    connection.execute(_UNSET, {"key": key})


class CommandFlags:
    """The flags of one command, which every worker obeys while the command keeps renewing them."""

    def __init__(self, command: str, for_all: Mapping[str, Any], for_its_batches: Mapping[str, Any]) -> None:
        values = {key: value for key, value in {**for_all, **for_its_batches}.items() if key not in LOCATION_KEYS}
        self._row = {"run": command, "values": as_json(values), "own": list(for_its_batches)}
        self._run = command
        self._set_at: datetime | None = None

    def renew(self, connection: Connection) -> bool:
        """True if they were not in force, or about to lapse."""
        self._set_at = self._set_at or connection.scalar(text("SELECT now()"))
        were_live = connection.scalar(_ARE_LIVE, {"run": self._run})
        return connection.execute(_WRITE, self._row | {"set_at": self._set_at}).rowcount > 0 and not were_live

    def drop_others(self, connection: Connection, silent_for: float) -> bool:
        """True if there were any."""
        return connection.execute(_DROP_STALE, {"run": self._run, "age": silent_for}).rowcount > 0

    def end(self, connection: Connection) -> None:
        connection.execute(_END_RUN, {"run": self._run})
