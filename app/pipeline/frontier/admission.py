"""Lets links into a batch: each is queued or refused."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from longline.core.batch import BatchRules, FoundLink
from longline.core.settings.model import Settings
from longline.core.states import State, Work
from longline.core.urls.keys import host_id_of
from longline.core.urls.refusals import Refusal
from longline.pipeline.frontier.link_refusals import FaultsByUrl, refusals, scored
from longline.state import batch_members, batch_urls, frontier, hosts, urls
from longline.state.host_queues import HostQueue


@dataclass(frozen=True, slots=True)
class Admitted:
    queues: set[HostQueue]  # which the caller must wake
    queued: list[FoundLink]


@dataclass(frozen=True, slots=True)
class JudgedLinks:
    by_id: dict[str, FoundLink]  # those that tell the batch something new
    refused: dict[str, Refusal]
    respelt: dict[str, bool]
    faults: FaultsByUrl


def admit(connection: Connection, rules: BatchRules, settings: Settings, links: Collection[FoundLink]) -> Admitted:
    """Adds links with distinct ids."""
    return admit_judged(connection, rules, judge(connection, rules, settings, links))


def judge(
    connection: Connection,
    rules: BatchRules,
    settings: Settings,
    links: Collection[FoundLink],
    held: Collection[FoundLink] = (),
) -> JudgedLinks:
    """It locks nothing.

    `held` are the URLs of the caller's own visit. They pass unjudged, so that their rows are locked in one order
    with the rest.
    """
    respelt = batch_members.known_links(connection, rules.id, links)
    by_id = {link.id: link for link in links if respelt.get(link.id, True)}
    faults: FaultsByUrl = {}
    refused = refusals(connection, rules, settings, by_id.values(), faults)
    if settings.scorer:
        accepted = [link for key, link in by_id.items() if key not in refused]
        by_id |= {link.id: link for link in scored(connection, rules.name, settings, accepted, faults)}
    for link in held:
        if link.id not in by_id or link.id in refused or link.depth <= by_id[link.id].depth:
            by_id[link.id] = link
            refused.pop(link.id, None)
    return JudgedLinks(by_id, refused, respelt, faults)


def lock_together(connection: Connection, several: Sequence[JudgedLinks]) -> None:
    """For a transaction that admits more than once. It then takes URLs and hosts in the order in which others do."""
    urls.add(connection, {key: link for judged in several for key, link in judged.by_id.items()}.values())
    accepted = (link for judged in several for key, link in judged.by_id.items() if key not in judged.refused)
    hosts.add(connection, {host_id_of(link.id): link.url for link in accepted})


def admit_judged(connection: Connection, rules: BatchRules, judged: JudgedLinks) -> Admitted:
    if not (by_id := judged.by_id):
        return Admitted(set(), [])

    urls.add(connection, by_id.values())
    kinds = {}
    for link_id, state, reached in batch_urls.add(connection, rules.id, by_id.values(), judged.refused):
        if state == State.QUEUED:
            kinds[link_id] = Work.PAGE
        elif reached and state == State.FAILED and judged.respelt.get(link_id):
            kinds[link_id] = Work.RECRAWL  # the plainer spelling may fare better
        elif reached and rules.max_depth is not None:
            kinds[link_id] = Work.WALK  # its links are now nearer too
    batch_urls.note_faults(connection, rules.id, judged.faults)
    work = [(link, kinds[link.id]) for link in by_id.values() if link.id in kinds]
    return Admitted(frontier.add(connection, rules.id, work), [link for link, kind in work if kind is Work.PAGE])
