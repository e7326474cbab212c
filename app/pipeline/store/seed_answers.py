"""Widens a batch's scope by what its seeds answered, before their links are judged."""

from collections.abc import Iterable, Iterator, Mapping

from sqlalchemy import Connection

from longline.core.batch import BatchRules, Hop
from longline.core.parse_results import LinkSource
from longline.core.settings.model import Settings
from longline.core.urls.domains import domain_id
from longline.core.urls.keys import host_id
from longline.core.visit import VisitUrl
from longline.pipeline.frontier import requeue
from longline.pipeline.frontier.feed_admission import judge_feeds_again
from longline.pipeline.policies.seed_scope import key_of_page, key_of_redirect, may_be_folder, site_of
from longline.state import domain_budgets, host_queues, seeds


def widen_by_answers(
    connection: Connection, rules: BatchRules, answered: Iterable[LinkSource], settings: Settings
) -> bool:
    """Says whether the scope grew. An adopted site is not marked as seeded, so the address guard holds for it."""
    brought = dict(_keys(connection, rules, {one.target.id: one for one in answered if one.target.depth == 0}))
    new = brought.keys() - seeds.keys_in_scope(connection, rules.id, brought) if brought else set()
    if not new:
        return False
    seeds.widen_scope(connection, rules.id, new)
    if rules.scope == "any":
        domain_budgets.add_seed_domains(connection, rules.id, {domain_id(brought[key]) for key in new})
        return False
    folders = ["/" + key.partition("/")[2] for key in new]
    for host in sorted({host_id(www + brought[key]) for key in new for www in ("", "www.")}):
        requeue.judge_scope_again(connection, rules, settings, seeds.outside_scope(connection, rules.id, host, folders))
        host_queues.wake(connection, judge_feeds_again(connection, rules, settings, host))
    return True


def _keys(connection: Connection, rules: BatchRules, answered: Mapping[str, LinkSource]) -> Iterator[tuple[str, str]]:
    """Each with its site."""
    targets = {page: source.target for page, source in answered.items()}
    for source in answered.values():
        page, to, key = source.target, source.outlinks.location, None
        if to and (rules.scope == "prefix" or site_of(to) != site_of(page.url)):
            key = key_of_redirect(rules.scope, _trail(connection, rules.id, page, targets), to)
        elif not to and rules.scope == "prefix" and may_be_folder(page.url):
            key = key_of_page(_trail(connection, rules.id, page, targets) if page.parent else [Hop(page.url, None)])
        if key:
            yield key, site_of(to or page.url)


def _trail(connection: Connection, batch: int, last: VisitUrl, targets: Mapping[str, VisitUrl]) -> list[Hop]:
    """From the seed to `last`. The hops of the present visit, its `targets`, are not yet among the batch's URLs."""
    hops: dict[str, Hop] = {}
    page: str | None = last.id
    while page and page not in hops:
        url, parent, status = seeds.hop_of(connection, batch, page)
        if page in targets:
            url, parent = targets[page].url, targets[page].parent
        if url is None:
            break
        hops[page], page = Hop(url, status), parent
    return list(reversed(hops.values()))
