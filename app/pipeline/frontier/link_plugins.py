"""Asks the user's URL filters and scorer about links, within the transaction that admits them."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace
from sqlalchemy import Connection, text

from longline.core.settings.model import Settings
from longline.core.settings.plugin_names import Kind, label_of
from longline.core.urls.refusals import Refusal
from longline.pipeline.frontier.plugin_faults import Faults
from longline.plugins import Candidate
from longline.plugins.runner import Waiting, runner

if TYPE_CHECKING:
    from longline.pipeline.frontier.link_rules import Link

__all__ = ["Candidate", "filtered", "keep_alive", "scored"]

_PING = text("SELECT 1")


def keep_alive(connection: Connection) -> Waiting:
    """PostgreSQL ends a transaction that stays idle."""
    return lambda: connection.execute(_PING)


def filtered(
    connection: Connection, batch: str, settings: Settings, links: Collection["Link"], faults: Faults
) -> dict[str, Refusal]:
    """The first refusal stands. A filter that fails refuses nothing."""
    refused: dict[str, Refusal] = {}
    for name in settings.url_filters:
        arguments = {link.id: {"url": link.url, "batch": batch} for link in links if link.id not in refused}
        for link_id, words in _ask(connection, "filter", name, arguments, settings, faults):
            if words:
                refused[link_id] = Refusal("filter", f"{label_of(name)}: {words}")
    return refused


def scored(
    connection: Connection, batch: str, settings: Settings, links: Collection["Link"], faults: Faults
) -> dict[str, "Link"]:
    """The links with their points. A scorer that fails costs the URL only those."""
    if not settings.scorer:
        return {}
    arguments = {
        link.id: {"url": link.url, "depth": link.depth, "anchor": link.anchor, "batch": batch} for link in links
    }
    points = dict(_ask(connection, "scorer", settings.scorer, arguments, settings, faults))
    return {link.id: replace(link, merit=link.merit._replace(custom=points.get(link.id, 0.0))) for link in links}


def _ask(
    connection: Connection,
    kind: Kind,
    name: str,
    arguments: dict[str, dict[str, Any]],
    settings: Settings,
    faults: Faults,
) -> Iterator[tuple[str, Any]]:
    answers = runner().call(kind, name, list(arguments.values()), settings, keep_alive(connection))
    for link_id, answer in zip(arguments, answers, strict=True):
        if answer.fault:
            faults.setdefault(link_id, []).append(answer.fault)
        else:
            yield link_id, answer.value
