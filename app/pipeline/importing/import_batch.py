"""The batch that an import goes into. It is made only once there is something to put in it."""

from sqlalchemy import Connection, Engine

from longline.core.errors import UsageError
from longline.core.runs import RunKind
from longline.core.settings.batch_settings import BatchSettings, as_stored, for_batch
from longline.core.settings.model import Settings
from longline.pipeline.frontier.batch_order import BatchOrder
from longline.pipeline.frontier.batch_setup import open_batch, settle_settings
from longline.pipeline.frontier.run_endings import end_runs
from longline.state import batches, runs
from longline.state.db.engine import transact
from longline.state.db.locks import NAMING_LOCK, take_lock


class ImportBatch:
    """One that exists keeps its options, and stays paused or cancelled: an import sets nothing going."""

    def __init__(self, engine: Engine, order: BatchOrder) -> None:
        self._engine, self._order = engine, order
        self.id: int | None = None
        self._own = BatchSettings(as_stored({**order.defaults, **order.settings}))

    def settings(self, of_corpus: Settings) -> Settings:
        return for_batch(of_corpus, self._own)

    def open(self, of_corpus: Settings, *, create: bool) -> None:
        self.id, self._own = transact(self._engine, lambda db: self._open(db, of_corpus, create))

    def _open(self, connection: Connection, of_corpus: Settings, create: bool) -> tuple[int | None, BatchSettings]:
        order = self._order
        take_lock(connection, NAMING_LOCK)
        if (batch := batches.named(connection, order.name or "")) is None:
            if not create:
                return None, self._own
            batch = open_batch(connection, order, "", None, of_corpus).rules.id
        elif batches.is_being_deleted(connection, batch):
            raise UsageError(f"batch {order.name} is being deleted: if that was stopped, repeat `batches delete`")
        elif order.settings or order.defaults:
            settle_settings(connection, batch, batches.read_rules(connection, batch).settings.values, order)
        return batch, batches.read_rules(connection, batch).settings

    def end_run(self) -> None:
        """Also that of an import which was killed."""
        if (batch := self.id) is None:
            return
        with self._engine.begin() as connection:
            if [run.kind for run in runs.of_batch(connection, batch)[-1:]] == [RunKind.IMPORT]:
                runs.mark_loaded(connection, batch)
        end_runs(self._engine, [batch])
