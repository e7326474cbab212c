"""Reads one WARC file from front to back, and compares it with what the database says of it."""

import errno
from collections.abc import Callable, Iterator
from typing import Any

from sqlalchemy import Row, text

from longline.core.errors import LonglineError
from longline.core.requisites import requisite_id
from longline.core.settings.storage_location import StorageLocation
from longline.core.urls.keys import url_id
from longline.query.verify.body_check import has_other_body
from longline.query.verify.faults import OWN_RECORDS, FaultLog, FaultRow
from longline.query.verify.record_check import CorruptRecord, UnpackedRecord, member_end, unpack_record
from longline.state.bodies import has_body
from longline.state.db.engine import as_json
from longline.state.warc.backends import Window, label_of, locate
from longline.state.warc.stored_records import BODY_RECORD
from longline.state.warc.warc_files import FILE_ORDER, from_offset

_RECORDS_AT_ONCE = 1000
_BYTES_AT_ONCE = 16_000_000  # unpacked

_FILE = text("""
    SELECT id, name, folder, length, sealed,
           length - (SELECT coalesce(sum(length), 0) FROM records WHERE file_id = f.id)
                  - (SELECT coalesce(sum(length), 0) FROM dead_records WHERE file_id = f.id) AS unlisted
    FROM warc_files f WHERE id = :file AND NOT replaced AND length > 0
""")
_STILL_THERE = text("SELECT true FROM warc_files WHERE id = :file AND NOT replaced")
_RECORDS = text(f"""
    SELECT id, start, length FROM records WHERE file_id = :file AND (start, id) > (:start, CAST(:id AS uuid))
      AND {from_offset(":start")} AND start < :end
    ORDER BY {FILE_ORDER}, id LIMIT {_RECORDS_AT_ONCE}
""")
_BAD_FROM = text("""
    INSERT INTO bad_records SELECT id FROM records WHERE file_id = :file AND start + length > :size
    ON CONFLICT DO NOTHING
""")
# What each record is to the corpus, by the URL and date that it bears. One that has moved or died since is left out.
_OWNERS = text(f"""
    SELECT m.id, v.fetched_at, v.record = m.id AS is_version, v.content_hash, {BODY_RECORD} AS body,
           coalesce(v.size, (SELECT size FROM versions o WHERE {has_body("o", "l.content_hash")} LIMIT 1))
               AS size,
           l.content_hash AS left_hash,
           EXISTS (SELECT FROM losses WHERE (url_id, fetched_at) = (v.url_id, v.fetched_at)) AS written_off,
           EXISTS (SELECT FROM confirmations WHERE url_id = ANY(m.ids) AND fetched_at = m.at
                   AND m.id IN (record, request_record)) AS confirms
    FROM json_to_recordset(:records) AS m(id uuid, start bigint, ids uuid[], at timestamptz)
    JOIN LATERAL (SELECT FROM records WHERE (id, file_id, start) = (m.id, :file, m.start) OFFSET 0) r ON true
    LEFT JOIN LATERAL (SELECT * FROM versions v WHERE url_id = ANY(m.ids) AND fetched_at = m.at
                       AND m.id = ANY({OWN_RECORDS}) OFFSET 0) v ON true
    LEFT JOIN LATERAL (SELECT content_hash FROM bodies WHERE left_by = ANY(m.ids) AND record = m.id
                       LIMIT 1) l ON true
""")

Advance = Callable[[int, int], None]  # is told of further records and bytes


def check_file(log: FaultLog, storage: StorageLocation, file_id: int, advance: Advance) -> bool:
    """False if the file is empty, or has been rewritten: its records are then in a newer one."""
    found = log.rows(_FILE, file=file_id)
    if not found:
        return False
    check = _FileCheck(log, storage, found[0], advance)
    try:
        check.run()
    except FileNotFoundError:
        check.cut_short("missing_file", "the file is not there", 0)
    except _Rewritten:
        return False
    except OSError as error:  # no proof of damage
        raise LonglineError(f"cannot read {check.label}: {error.strerror}") from None
    return not check.rewritten


class _Rewritten(Exception):
    pass


class _FileCheck:
    def __init__(self, log: FaultLog, storage: StorageLocation, file: Row[Any], advance: Advance) -> None:
        self.label = label_of(storage, file.name, file.folder)
        self.rewritten = False
        self._log = log
        self._storage = storage
        self._file = file
        self._advance = advance
        self._sound: dict[str, tuple[int, UnpackedRecord]] = {}
        self._faults: list[FaultRow] = []

    def run(self) -> None:
        file = self._file
        backend, size = locate(self._storage, file.name, file.folder)  # after the length was read, so never less
        self.label, self._window = backend.label(file.name), Window(backend, file.name)
        if size < file.length:
            self.cut_short("short_file", f"it has {size:,} of its {file.length:,} bytes", size)
        elif size > file.length and file.sealed:  # an open file's tail is a write under way, or is cut by recovery
            self._note("overlong_file", f"{size - file.length:,} bytes follow its end", file.length)
        position = held = 0
        end = min(size, file.length)
        for record in self._records(end):
            self._check_between(position, record.start)
            if record.start + record.length > size:
                position = end
                break
            held += self._check_record(record)
            self._advance(1, max(0, record.start + record.length - position))
            position = max(position, record.start + record.length)
            if held > _BYTES_AT_ONCE or len(self._sound) + len(self._faults) >= _RECORDS_AT_ONCE:
                self._log_faults()
                held = 0
        if size >= file.length:
            self._check_between(position, end)
        self._advance(0, max(0, file.length - position))
        self._log_faults()

    def cut_short(self, kind: str, detail: str, size: int) -> None:
        self.rewritten = not self._log.value(_STILL_THERE, file=self._file.id)
        if not self.rewritten:
            self._log.note([FaultRow(kind, detail, self._file.id, self.label)])
            self._log.rows(_BAD_FROM, file=self._file.id, size=size)

    def _records(self, end: int) -> Iterator[Row[Any]]:
        start, last = -1, "0" * 32
        while rows := self._log.rows(_RECORDS, file=self._file.id, start=start, id=last, end=end):
            yield from rows
            start, last = rows[-1].start, rows[-1].id
        if not self._log.value(_STILL_THERE, file=self._file.id):
            raise _Rewritten

    def _read(self, start: int, length: int) -> bytes:
        try:
            return self._window.read(start, length)
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            raise CorruptRecord("the disk cannot read it") from None

    def _check_record(self, record: Row[Any]) -> int:
        try:
            unpacked = unpack_record(self._read(record.start, record.length), record.id)
        except CorruptRecord as error:
            self._note("rotted_record", str(error), record.start, record.id)
            return 0
        self._sound[record.id] = record.start, unpacked
        return len(unpacked.block)

    def _check_between(self, start: int, end: int) -> None:
        """The `warcinfo` record and dead ones: other readers of the file must get past them."""
        try:
            while start < end:
                first, start = start == 0, member_end(self._read, start, end)
                if first and start != self._file.unlisted:
                    detail = f"its listed records are {self._file.unlisted - start:,} bytes short of its length"
                    self._note("unlisted_bytes", detail, None)
        except CorruptRecord as error:
            self._note("rotted_filler", f"a record that no page needs is damaged: {error}", start)

    def _note(self, kind: str, detail: str, start: int | None, record: str | None = None) -> None:
        self._faults.append(FaultRow(kind, detail, self._file.id, self.label, start, record))

    def _log_faults(self) -> None:
        """A rewrite commits before it deletes, so what was read of a file that is still listed is the file's own."""
        records = [
            {"id": key, "start": at, "ids": [url_id(m.url), requisite_id(m.url)], "at": m.at}
            for key, (at, m) in self._sound.items()
        ]
        for owner in self._log.rows(_OWNERS, records=as_json(records), file=self._file.id):
            self._check_meaning(owner, *self._sound[owner.id])
        if self._faults and not self._log.value(_STILL_THERE, file=self._file.id):
            raise _Rewritten
        self._log.note(self._faults)
        self._sound, self._faults = {}, []

    def _check_meaning(self, owner: Row[Any], start: int, unpacked: UnpackedRecord) -> None:
        expected = owner.left_hash or (owner.content_hash if owner.body == owner.id else None)
        if not (owner.fetched_at or owner.left_hash or owner.confirms):
            self._note("stray_record", "no version of its page has this record", start, owner.id)
        elif expected:
            if unpacked.kind != "response" or (
                owner.size is not None and has_other_body(self._log, self._storage, unpacked, owner.size, expected)
            ):
                self._note("wrong_body", "its decoded body does not match content_hash", start, owner.id)
        elif owner.is_version and owner.body and not owner.written_off:
            if unpacked.kind == "response":
                self._note("stored_twice", "another record holds the same body", start, owner.id)
            elif unpacked.refers_to != owner.body:
                self._note("revisit_without_body", "it names a record that does not hold its body", start, owner.id)
