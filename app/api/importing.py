"""The part of `Crawler` that takes in other archives."""

import logging
from contextlib import closing
from functools import cached_property
from typing import Any

from longline.api.access import CorpusAccess
from longline.core.settings.batch_settings import given_settings
from longline.pipeline.frontier.batch_order import BatchOrder
from longline.pipeline.importing.parsers import Parsers
from longline.runtime.archive_import import ImportReport, Paths, checked_archives, import_archives
from longline.state.connections import explained

log = logging.getLogger("longline")


class Importing(CorpusAccess):
    def import_archive(self, files: Paths, *, name: str | None = None, **settings: Any) -> ImportReport:
        """Takes the captures in WARC and WACZ files into a batch, with their own dates. It sends no request.

        The batch has this `name`, or that of the file, and keeps the `settings`. Damaged records are in the report.
        """
        order = BatchOrder(name=name, settings=given_settings(settings, "import_archive()"), defaults=self._batch_flags)
        with checked_archives(files, name) as archives, explained():
            servers = self._open(create=True)
            report = import_archives(
                servers, archives, order, self._parsers, on_damage=lambda damage: log.warning("%s", damage)
            )
        if report.past_retention:
            log.warning(
                "%d versions ended longer ago than the setting retention, and will expire", report.past_retention
            )
        return report

    @cached_property
    def _parsers(self) -> Parsers:
        return self._stack.enter_context(closing(Parsers()))
