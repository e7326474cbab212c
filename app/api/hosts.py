"""The part of `Crawler` that says how a host is treated."""

import time
from collections.abc import Iterable, Mapping
from os import PathLike

from longline.api.access import CorpusAccess
from longline.content.seeds.seed_arguments import given_host
from longline.core.urls.keys import host_id
from longline.pipeline.frontier import wall_probes
from longline.pipeline.frontier.access_options import given_access
from longline.pipeline.frontier.host_controls import given_change
from longline.query.outdated import count_left_behind
from longline.state.connections import explained
from longline.state.db.engine import transact
from longline.state.settings.live import CACHE_SECONDS


class HostControls(CorpusAccess):
    def set_host(
        self,
        host: str,
        *,
        delay: float | str | None = None,
        queue: str | None = None,
        head: bool | None = None,
        content: Iterable[str] | str | None = None,
        drop: Iterable[str] | str | None = None,
        fields: Mapping[str, str | None] | None = None,
        login: str | None = None,
        login_fields: Mapping[str, str | None] | None = None,
        cookies: str | PathLike[str] | None = None,
        headers: Mapping[str, str | None] | str | None = None,
        ignore: Iterable[str] | str | None = None,
    ) -> int:
        """Changes how a host, or `*.domain`, is treated. "default" takes a value away.

        Returns how many stored pages new site rules leave behind, which `reprocess` reads again.
        """
        access = given_access(host, login, login_fields, cookies, headers, ignore)
        change = given_change(host, delay, queue, head, content, drop, fields, access)
        with explained():
            servers = self._open(create=True)
            change.carry_out(servers.engine)
            if self._run:  # its workers must have heard of it before the next page
                time.sleep(CACHE_SECONDS)
            settings, shapes_text = servers.settings.refresh(), change.selectors or change.fields
            return count_left_behind(servers.engine, settings, change.pattern) if shapes_text else 0

    def accept_host(self, host: str) -> int:
        """Takes what a host answers as real, though it looks like a wall. Says how many URLs are fetched again."""
        with explained():
            accepted = transact(self._open().engine, lambda db: wall_probes.accept(db, host_id(given_host(host))))
        return sum(wall.size for wall in accepted)
