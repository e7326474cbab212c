"""The part of `Crawler` that fetches, reads, ranks, publishes or erases stored pages, and checks the deployment."""

import logging
import os
from collections.abc import Iterable
from datetime import timedelta

from longline.api.batch import BatchChoice
from longline.api.batches import Batches
from longline.core.durations import seconds_of
from longline.core.runs import RunKind
from longline.pipeline.frontier import requeue
from longline.query.filter_options import given_filters
from longline.query.graph.pagerank import load_ranks, rank_pages
from longline.query.url_lookup import known_url
from longline.runtime.doctor.report import DoctorReport
from longline.runtime.publishing.rounds import GRACE, Progress, PublishReport, forget, publish
from longline.runtime.removal.erasure import PurgeReport
from longline.runtime.removal.purge import purge
from longline.runtime.reprocess import ReprocessReport, reprocess
from longline.state.connections import explained
from longline.state.db.engine import transact

log = logging.getLogger("longline")


class Upkeep(Batches):
    def recrawl(self, urls: Iterable[str] | str) -> int:
        """Makes these pages due now, and says how many of them the corpus has. `Batch.wait` fetches them."""
        with self._reading() as connection:
            named = {known_url(connection, url) for url in ([urls] if isinstance(urls, str) else urls)}
            return transact(connection.engine, lambda db: requeue.recrawl(db, None, named, run=RunKind.RECRAWL))

    def reprocess(
        self, *, batch: BatchChoice = None, host: Iterable[str] | str | None = None, dry_run: bool = False
    ) -> ReprocessReport:
        """Reads stored pages again with the present extractor, site rules and plug-ins. It sends no request."""
        filters = given_filters({"host": host}).of_batches(self._batch_ids(batch))
        told = None
        with explained():
            for step in reprocess(self._open(), self._tend, filters, self._batch_flags, dry_run):
                report, trouble = step
                if trouble and trouble != told:
                    log.warning("%s", told := trouble)
        return report

    def purge(self, url_or_host: str | None = None, *, match: str | None = None, dry_run: bool = False) -> PurgeReport:
        """Erases a page, a host's pages or those whose URLs match, bytes included, and keeps them from coming back."""
        with explained():
            servers = self._open()
            self._cache.clear()
            return purge(servers.engine, servers.settings(), url_or_host, match, dry_run=dry_run)

    def publish(
        self,
        destination: str | os.PathLike[str],
        *,
        grace: str | float | timedelta = GRACE,
        skip_damaged: bool = False,
    ) -> PublishReport:
        """Brings the Parquet tables in a folder, or at s3://BUCKET/PREFIX, up to date.

        It deletes the files that have not been current for `grace`.
        """
        seconds, progress = seconds_of(grace, "grace"), Progress(self._tend, warn=lambda line: log.warning("%s", line))
        with explained():
            return publish(self._open(), destination, progress, grace=seconds, skip_damaged=skip_damaged)

    def forget_tables(self, destination: str | os.PathLike[str]) -> None:
        """Stops noting changes for the tables that were published there. Their files stay."""
        with explained():
            forget(self._open(), destination)

    def compute_ranks(self) -> int:
        """Computes PageRank now, and says for how many documents. Ranks that were loaded give way."""
        with explained():
            return rank_pages(self._open().engine)

    def load_ranks(self, source: str | os.PathLike[str]) -> int:
        """Takes the ranks from a job's folder or a file, and says how many documents got one."""
        with explained():
            servers = self._open()
            return load_ranks(servers.engine, os.fspath(source), servers.settings().s3_endpoint)

    def doctor(self) -> DoctorReport:
        """Checks the servers, the storage, the clocks and the browser. A fault is reported, and not raised."""
        from longline.runtime.doctor.examination import examine  # slow to import, and rarely needed

        return examine(self._local, log.info)
