"""The whole check, as `longline verify` runs it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from sqlalchemy import Engine, text

from longline.core.errors import LonglineError
from longline.core.settings.model import Settings
from longline.core.settings.storage_location import StorageLocation
from longline.query.verify.faults import SHOWN, Fault, FaultLog, open_fault_log
from longline.query.verify.file_check import check_file
from longline.query.verify.loss_report import Loss, count_fates, first_losses
from longline.query.verify.repair import repair
from longline.query.verify.row_check import check_rows
from longline.state.warc.backends import Backend, own_backends

_CHUNK = 1000
_PASSES = 3  # the later ones take in the files that a crawl or a rewrite has begun meanwhile

_EXTENT = text("""
    SELECT coalesce(max(id), 0) AS last, coalesce(sum(length), 0) AS size
    FROM warc_files WHERE id > :after AND NOT replaced
""")
_FILES = text(f"SELECT id FROM warc_files WHERE id > :after AND id <= :last ORDER BY id LIMIT {_CHUNK}")
# More likely a disk that is not mounted, or is another machine's, than a loss.
_WHOLLY_MISSING = text("""
    SELECT folder FROM warc_files w LEFT JOIN found f ON f.file_id = w.id AND f.kind = 'missing_file'
    WHERE w.length > 0 AND NOT w.replaced GROUP BY 1 HAVING count(*) = count(f.file_id) LIMIT 1
""")
_UNKNOWN = text("""
    SELECT n FROM unnest(CAST(:names AS text[])) AS n
    WHERE NOT EXISTS (SELECT FROM warc_files WHERE name = n) AND NOT EXISTS (SELECT FROM uploads WHERE name = n)
""")


@dataclass(slots=True)
class Checked:
    """How far a check has come."""

    files: int = 0
    records: int = 0
    bytes: int = 0
    total_bytes: int = 0
    table: str | None = None  # whose rows are being checked, once the files are done


@dataclass(frozen=True, kw_only=True)
class VerifyReport:
    clean: bool  # no damage was found
    files: int
    records: int
    bytes: int
    damage: dict[str, int]  # findings by kind
    damaged_pages: int
    findings: list[Fault]  # like the other lists, only the first thousand
    unknown: int  # WARC files that the database does not know
    unknown_files: list[str]
    requeued: int  # pages, by this run
    waiting: int  # these three count the versions that any run has written off
    healed: int
    lost: int
    losses: list[Loss]
    troubles: list[str]  # what `requeue` could not do


def verify(
    engine: Engine,
    settings: Settings,
    *,
    requeue: bool = False,
    force: bool = False,
    progress: Callable[[Checked], None] = lambda checked: None,
) -> VerifyReport:
    """Safe beside a crawl, retention and purges. Without `requeue` it changes nothing.

    Storage that cannot be reached is an error, and no damage. `force` writes off even a whole missing folder.
    """
    storage, checked = settings.storage, Checked()
    with open_fault_log(engine) as log:
        _check_files(log, storage, checked, progress)
        for checked.table in check_rows(log):
            progress(checked)
        unknown, unknown_files = 0, list[str]()
        for label in _unknown_files(log, storage):
            unknown += 1
            unknown_files += [label] if unknown <= SHOWN else []
        damaged_pages, damage = log.find_damaged_versions(), log.counts()
        requeued, troubles = 0, list[str]()
        if requeue and damage and not force and (place := log.value(_WHOLLY_MISSING)):
            troubles.append(
                f"every WARC file that was written to {place} is missing, so nothing was written off: "
                "mend storage_dir or s3_url, or add --force if they are really gone"
            )
        elif requeue and damage:
            requeued, troubles = repair(log, settings)
        return VerifyReport(
            clean=not damage,
            files=checked.files,
            records=checked.records,
            bytes=checked.bytes,
            damage=damage,
            damaged_pages=damaged_pages,
            findings=log.first_faults(),
            unknown=unknown,
            unknown_files=unknown_files,
            requeued=requeued,
            **count_fates(log),
            losses=first_losses(log),
            troubles=troubles,
        )


def _check_files(
    log: FaultLog, storage: StorageLocation, checked: Checked, progress: Callable[[Checked], None]
) -> None:
    def advance(records: int, size: int) -> None:
        checked.records += records
        checked.bytes += size
        progress(checked)

    after = 0
    for _ in range(_PASSES):
        [extent] = log.rows(_EXTENT, after=after)
        checked.total_bytes = checked.bytes + int(extent.size)
        while files := log.rows(_FILES, after=after, last=extent.last):
            for file in files:
                checked.files += check_file(log, storage, file.id, advance)
            after = files[-1].id


def _unknown_files(log: FaultLog, storage: StorageLocation) -> Iterator[str]:
    for backend in own_backends(storage):
        names = (name for name in backend.names() if name.endswith(".warc.gz") and name.isprintable())
        try:
            while some := list(islice(names, _CHUNK)):
                yield from (
                    backend.label(name) for (name,) in log.rows(_UNKNOWN, names=some) if _has_bytes(backend, name)
                )
        except OSError as error:
            raise LonglineError(f"cannot list {backend.label()}: {error.strerror}") from None


def _has_bytes(backend: Backend, name: str) -> bool:
    """A file gets its row before its first byte, and loses it only when it is gone."""
    with suppress(FileNotFoundError):
        return backend.size(name) > 0
    return False
