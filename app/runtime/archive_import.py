"""Imports WARC and WACZ files. All progress is in the database, so it may be interrupted and repeated."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from longline.content.archives.archive_file import ArchiveFile
from longline.content.archives.records import DamagedRecord, read_records
from longline.core.errors import LonglineError, UsageError
from longline.core.plain_text import one_line
from longline.pipeline.frontier.batch_order import BatchOrder, checked_options
from longline.pipeline.importing.import_batch import ImportBatch
from longline.pipeline.importing.importer import Importer
from longline.pipeline.importing.intake import Intake, longest_block
from longline.pipeline.importing.parsers import Parsers
from longline.pipeline.importing.tally import LeftOut, Taken, Tally
from longline.runtime.preflight import require_ready
from longline.runtime.servers import Servers
from longline.state import timelines
from longline.state.import_spool import Spool
from longline.state.warc.folder_writer import seal_abandoned_files

ROUND_BYTES = 256_000_000  # compressed; so much is read, and then stored in the order of its dates
_MOST_DAMAGE = 1000  # that a report lists

Paths = Iterable[str | os.PathLike[str]] | str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class ImportReport:
    """Each record counts once, from `present` to `damaged`."""

    batch: str | None  # None if the corpus had it all, and no name was given
    records: int
    present: int  # answers that were their page's latest when they came
    older: int  # that joined a page's history
    confirmations: int  # 304s
    held_back: int  # failures that are archived, and replace no document
    files: int  # responses that are no pages
    known: int  # the corpus had them
    auxiliary: int  # requests, metadata and the like
    left_out: dict[str, int]  # by reason
    damaged: int
    damage: list[DamagedRecord] = field(default_factory=list)  # the first thousand
    past_retention: int = 0  # versions in the batch that the next run of retention will remove


@dataclass(slots=True)
class ImportProgress:
    size: int  # of the files
    bytes_read: int = 0
    records: int = 0  # that were read
    tally: Tally = field(default_factory=Tally)  # of those that are done with
    damaged: int = 0
    damage: list[DamagedRecord] = field(default_factory=list)
    on_damage: Callable[[DamagedRecord], None] = lambda _: None

    def note(self, outcome: Taken | LeftOut | DamagedRecord | None) -> None:
        if isinstance(outcome, DamagedRecord):
            self.damaged += 1
            self.damage += [outcome][: _MOST_DAMAGE - len(self.damage)]
            self.on_damage(outcome)
        elif outcome:
            self.tally[outcome] += 1


@contextmanager
def checked_archives(paths: Paths, name: str | None) -> Iterator[list[ArchiveFile]]:
    """Before a corpus is opened, so that a mistake leaves nothing behind."""
    checked_options(name, {})
    given = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str | bytes) else [paths]
    for path in given:
        if not isinstance(path, str | os.PathLike) or "\0" in str(path):
            raise UsageError(f"an archive must be given as a path, not as {one_line(repr(path), 80)}")
    if not given:
        raise UsageError("no file was given to import")
    with ExitStack() as stack:
        yield [stack.enter_context(closing(ArchiveFile(path))) for path in dict.fromkeys(map(Path, given))]


def import_archives(
    servers: Servers,
    files: Sequence[ArchiveFile],
    order: BatchOrder,
    parsers: Parsers,
    on_progress: Callable[[ImportProgress], None] = lambda _: None,
    on_damage: Callable[[DamagedRecord], None] = lambda _: None,
) -> ImportReport:
    """`order` has the batch's name, if one is given, and its settings."""
    name = order.name or one_line(min(file.path.name for file in files), 200) or "import"
    batch = ImportBatch(servers.engine, replace(order, name=name, options={"recrawl": "never"}))
    settings, size = servers.settings.refresh(), sum(file.size for file in files)
    require_ready(batch.settings(settings))
    batch.open(settings, create=order.name is not None)
    require_ready(batch.settings(settings))
    seal_abandoned_files(servers.engine, settings.storage.folder)
    progress = ImportProgress(size, on_damage=on_damage)
    with closing(Importer(servers, batch, parsers)) as importer:
        try:
            for _ in _take_all(files, importer, batch, servers, progress):
                on_progress(progress)
            if importer.passed_over and batch.id is not None:
                for _ in _take_all(files, importer, batch, servers, ImportProgress(size)):
                    on_progress(progress)
        except sqlite3.Error as error:
            raise LonglineError(f"cannot use the temporary folder: {error} (TMPDIR names another)") from None
        finally:
            batch.end_run()
    with servers.engine.connect() as connection:
        expired = 0 if batch.id is None else timelines.count_expired(connection, batch.id, settings.retention)
    return ImportReport(
        batch=None if batch.id is None else name,
        records=progress.records,
        **{outcome.value: progress.tally[outcome] for outcome in Taken},
        left_out={reason.value: progress.tally[reason] for reason in LeftOut if progress.tally[reason]},
        damaged=progress.damaged,
        damage=progress.damage,
        past_retention=expired,
    )


def _take_all(
    files: Sequence[ArchiveFile], importer: Importer, batch: ImportBatch, servers: Servers, progress: ImportProgress
) -> Iterator[None]:
    settings, number, before = batch.settings(servers.settings()), 0, 0
    with closing(Spool()) as spool:
        for file in files:
            for source in file.sources():
                if isinstance(source, DamagedRecord):
                    progress.records += 1
                    progress.note(source)
                    continue
                intake = Intake(spool, number := number + 1, settings)
                for record in read_records(source, longest_block(settings)):
                    progress.records += 1
                    if isinstance(record, DamagedRecord):
                        progress.note(record)
                    else:
                        progress.note(intake.take(record))
                        progress.bytes_read = before + min(source.start + record.place.offset, file.size)
                    yield
                    if spool.size > ROUND_BYTES:
                        yield from importer.store_round(spool, progress.tally, progress.note, last=False)
            progress.bytes_read = before = before + file.size
        yield from importer.store_round(spool, progress.tally, progress.note, last=True)
