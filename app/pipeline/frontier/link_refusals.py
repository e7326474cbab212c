"""Gathers what the judgement of links needs: the batch's scope, and the answers of the user's filters and scorer."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection

from longline.core.batch import BatchRules, FoundLink
from longline.core.parse_results import PluginFaults
from longline.core.reasons import Reason
from longline.core.settings.model import Settings
from longline.core.settings.plugin_names import Kind, label_of
from longline.core.urls.refusals import Refusal
from longline.pipeline.policies.link_rules import judge_link, scope_keys
from longline.plugins.active import wanted_by
from longline.plugins.runner import runner
from longline.state import seeds
from longline.state.db.engine import keep_alive

FaultsByUrl = dict[str, PluginFaults]


def refusals(
    connection: Connection,
    rules: BatchRules,
    settings: Settings,
    links: Collection[FoundLink],
    faults: FaultsByUrl | None = None,
) -> dict[str, Refusal]:
    """The links that the batch must not fetch, by id. Filters come last; one that fails only adds to `faults`."""
    outside = out_of_scope(connection, rules, [link for link in links if len(link.url) <= settings.max_url_length])
    handled = wanted_by(settings, keep_alive(connection)).extensions
    judged = ((link.id, judge_link(rules, settings, link, link.id in outside, handled)) for link in links)
    refused = {link_id: refusal for link_id, refusal in judged if refusal}
    passed = [link for link in links if link.id not in refused] if settings.url_filters else []
    return refused | refused_by_plugins(connection, rules, settings, passed, {} if faults is None else faults)


def refused_by_plugins(
    connection: Connection, rules: BatchRules, settings: Settings, links: Collection[FoundLink], faults: FaultsByUrl
) -> dict[str, Refusal]:
    refused: dict[str, Refusal] = {}
    for name in settings.url_filters:
        asked = {one.id: {"url": one.url, "batch": rules.name} for one in links if one.parent and one.id not in refused}
        for link_id, words in _ask(connection, "filter", name, asked, settings, faults):
            if words:
                refused[link_id] = Refusal(Reason.FILTER, f"{label_of(name)}: {words}")
    return refused


def out_of_scope(connection: Connection, rules: BatchRules, links: Iterable[FoundLink]) -> set[str]:
    keys = {link.id: scope_keys(rules.scope, link.url) for link in links if link.parent and rules.scope != "any"}
    found = seeds.keys_in_scope(connection, rules.id, set().union(*keys.values())) if keys else set()
    return {link_id for link_id, wanted in keys.items() if found.isdisjoint(wanted)}


def scored(
    connection: Connection, batch: str, settings: Settings, links: Collection[FoundLink], faults: FaultsByUrl
) -> Iterator[FoundLink]:
    """The links with the scorer's points. A scorer that fails costs the URL only those."""
    assert settings.scorer
    asked = {one.id: {"url": one.url, "depth": one.depth, "anchor": one.anchor, "batch": batch} for one in links}
    points = dict(_ask(connection, "scorer", settings.scorer, asked, settings, faults))
    return (replace(one, features=one.features._replace(scorer_points=points.get(one.id, 0.0))) for one in links)


def _ask(
    connection: Connection,
    kind: Kind,
    name: str,
    arguments: Mapping[str, dict[str, Any]],
    settings: Settings,
    faults: FaultsByUrl,
) -> Iterator[tuple[str, Any]]:
    answers = runner().call(kind, name, list(arguments.values()), settings, keep_alive(connection))
    for link_id, answer in zip(arguments, answers, strict=True):
        if answer.fault:
            faults.setdefault(link_id, {})[label_of(name)] = answer.fault
        else:
            yield link_id, answer.value
