"""Enqueues a batch, once this machine has what its settings need."""

from functools import partial

from longline.core.settings.batch_settings import BatchSettings, as_stored, for_batch
from longline.core.settings.model import Settings
from longline.net.browser.install import require_browser
from longline.pipeline.frontier.batch_order import BatchOrder
from longline.pipeline.frontier.batch_setup import Opened
from longline.pipeline.frontier.enqueue import enqueue, enqueue_one
from longline.pipeline.frontier.spool import Spool
from longline.pipeline.policies.render_policy import is_on
from longline.plugins.active import require_loadable
from longline.runtime.preflight import require_usable
from longline.runtime.servers import Servers
from longline.state.db.engine import transact


def place(servers: Servers, spool: Spool, order: BatchOrder) -> Opened:
    settings = _checked(servers, order)  # first, so that mostly no lock is held while plug-ins load
    return enqueue(servers.engine, settings, spool, order, _trusts_hosts(servers, order), partial(_check, servers))


def place_one(servers: Servers, spool: Spool, order: BatchOrder) -> int:
    settings = _checked(servers, order)
    return transact(servers.engine, lambda db: enqueue_one(db, settings, spool, order, _trusts_hosts(servers, order)))


def _trusts_hosts(servers: Servers, order: BatchOrder) -> bool:
    return servers.private and not order.guarded


def _checked(servers: Servers, order: BatchOrder) -> Settings:
    _check(
        servers,
        for_batch(settings := servers.settings(), BatchSettings(as_stored({**order.defaults, **order.settings}))),
    )
    return settings


def _check(servers: Servers, settings: Settings) -> None:
    """A cluster's workers may have extras that this machine lacks."""
    (require_usable if servers.private else require_loadable)(settings)
    if servers.private and is_on(settings):
        require_browser(settings)


def changes_in_words(opened: Opened, order: BatchOrder, has_seeds: bool) -> list[str]:
    """What a user must hear of a batch that was there already."""
    name = opened.rules.name
    lines = [f"In batch {name}, {change}" for change in opened.changes.values()]
    if order.name and has_seeds and not opened.is_new:
        lines.insert(0, f"Batch {name} exists: it takes these seeds, and keeps what is not given")
    return lines
