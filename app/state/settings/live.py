"""The settings and host rules in force, as a running process follows them."""

import time
import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Engine, text

from longline.core.errors import LonglineError
from longline.core.settings.batch_settings import InForce
from longline.core.settings.controls import NO_CONTROLS, Controls, HostRule
from longline.core.settings.model import Settings
from longline.state.db.schema import require_current
from longline.state.host_gaps import AWAITED_HOSTS
from longline.state.incarnations import incarnation_of
from longline.state.settings.sources import Layers
from longline.state.settings.stored import read_stored

CACHE_SECONDS = 1.0
_STATE = text(f"""
    SELECT (SELECT version_num FROM alembic_version), rules_revision,
           ARRAY(SELECT id FROM batches WHERE cancelled OR paused IS NOT NULL), {AWAITED_HOSTS}
    FROM corpus
""")
_RULES = text(f"SELECT pattern, {', '.join(HostRule._fields)} FROM host_rules")


def read_controls(connection: Connection, known: Controls = NO_CONTROLS) -> Controls:
    """Raises if the corpus has been migrated beneath this process."""
    schema, revision, halted, awaited = connection.execute(_STATE).one()
    require_current(schema)
    revision += incarnation_of(connection)  # a revision that was lost comes again, with other rules
    same = revision == known.revision
    rules = known.rules if same else {pattern: HostRule(*rule) for pattern, *rule in connection.execute(_RULES)}
    return Controls(rules, frozenset(halted), revision, awaited=frozenset(awaited))


class LiveSettings:
    """Call it for the settings in force, at most a second old."""

    def __init__(self, engine: Engine, local: Layers, flags: Mapping[str, Any]) -> None:
        self.flags = flags  # these beat the database until a run puts them there
        self.command = uuid.uuid4().hex  # under which those flags are stored
        self._engine = engine
        self._local = local
        self._settings: Settings | None = None
        self._read_at = 0.0

    def __call__(self) -> Settings:
        if self._settings is None or time.monotonic() - self._read_at > CACHE_SECONDS:
            return self.refresh()
        return self._settings

    def refresh(self) -> Settings:
        self._read_at = time.monotonic()  # first, so that other greenlets go on with the old values meanwhile
        try:
            with self._engine.connect() as connection:
                controls = read_controls(connection, self._settings.controls if self._settings else NO_CONTROLS)
                layers, flags = read_stored(connection, self._local)
        except LonglineError:
            self._settings = None  # nothing may go on with a schema that it does not know
            raise
        values = layers.under(self.flags, "flags").values
        self._settings = InForce(**values, stored_controls=replace(controls, flags=flags))
        return self._settings
