"""Takes the spool's captures through parse, dedup and store, a few at a time."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial

from longline.content.archives.entry import Entry
from longline.content.archives.records import DamagedRecord
from longline.core.fetch_results import Downloaded, Redirected, Unusable
from longline.core.parse_results import PageResult
from longline.core.requisites import requisite_id
from longline.core.settings.model import Settings
from longline.core.states import State
from longline.pipeline.dedup.folding import propose
from longline.pipeline.importing.commit import Committed, Load, commit
from longline.pipeline.importing.import_batch import ImportBatch
from longline.pipeline.importing.judging import FileCapture, PageCapture
from longline.pipeline.importing.parser_process import Unparsed
from longline.pipeline.importing.parsers import Parsers
from longline.pipeline.importing.preparation import prepare
from longline.pipeline.importing.tally import LeftOut, Taken, Tally
from longline.pipeline.store.commit import write_bytes
from longline.state import versions
from longline.state.connections import Connections
from longline.state.db.engine import transact
from longline.state.import_spool import Spool
from longline.state.warc.folder_writer import WarcWriter

_LOAD_BYTES = 8_000_000


class Importer:
    def __init__(self, servers: Connections, batch: ImportBatch, parsers: Parsers) -> None:
        self.passed_over = False  # known captures came before there was a batch for their pages to join
        self._servers, self._batch, self._parsers = servers, batch, parsers
        self._writer = WarcWriter(servers.engine)

    def close(self) -> None:
        self._writer.finish()

    def store_round(
        self, spool: Spool, tally: Tally, note: Callable[[DamagedRecord], None], *, last: bool
    ) -> Iterator[None]:
        """Yields after each transaction. What refers to something unknown waits for the `last` round."""

        def lacks(entry: Entry, reason: LeftOut) -> None:
            if last:
                tally[reason] += 1
            else:
                spool.put_off(entry)

        for wave in spool.waves(last=last):
            # A crawl's next version must come after these, even if their writer's clock was a little ahead.
            time.sleep(max((wave[-1].at - datetime.now(UTC)).total_seconds(), 0))
            while wave:
                settings, load, taken = self._batch.settings(self._servers.settings()), Load([], [], []), 0
                for entry, one in prepare(wave, spool, self._servers.engine, settings, last=last):
                    taken += 1
                    if isinstance(one, PageCapture):
                        load.pages.append(one)
                    elif isinstance(one, FileCapture):
                        load.files.append(one)
                    elif isinstance(one, DamagedRecord):
                        note(one)
                    elif one is Taken.KNOWN:
                        load.known.append(entry)
                    elif one is LeftOut.NO_ORIGINAL or one is LeftOut.NOTHING_TO_CONFIRM:
                        lacks(entry, one)
                    else:
                        tally[one] += 1
                    if load.size > _LOAD_BYTES:
                        break
                done = self._store(load, settings)
                tally.update(done.tally)
                for entry in done.unconfirmed:
                    lacks(entry, LeftOut.NOTHING_TO_CONFIRM)
                wave = done.again + wave[taken:]
                yield

    def _store(self, load: Load, settings: Settings) -> Committed:
        if self._batch.id is None and self._has_news(load):
            self._batch.open(self._servers.settings(), create=True)
        if (batch := self._batch.id) is None or not any(load):
            self.passed_over |= any(load)
            return Committed(Tally({Taken.KNOWN: len(load.known) + len(load.files)}), [], [])
        self._parse(load.pages)
        results = (one.result for one in load.pages if isinstance(one.result, PageResult))
        signatures = [page.extracted.signature for page in results if page.extracted and page.state is State.STORED]
        with self._servers.engine.connect() as connection:
            proposals = propose(connection, signatures, settings)
        return transact(
            self._servers.engine,
            lambda db: commit(db, batch, load, proposals, settings, partial(write_bytes, db, self._writer, settings)),
        )

    def _has_news(self, load: Load) -> bool:
        files = {(requisite_id(one.entry.url), one.capture.at) for one in load.files}
        with self._servers.engine.connect() as connection:
            return bool(load.pages or files - versions.captured(connection, files))

    def _parse(self, captures: Sequence[PageCapture]) -> None:
        unparsed = {
            place: Unparsed(one.result, one.dom, one.settings)
            for place, one in enumerate(captures)
            if isinstance(one.result, Downloaded | Redirected | Unusable)
        }
        for place, result in zip(unparsed, self._parsers.parse(list(unparsed.values())), strict=True):
            captures[place].result = result
