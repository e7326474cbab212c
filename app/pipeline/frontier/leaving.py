"""Takes the pages that a batch's new --exclude or --include refuses out of that batch. They stay in the corpus."""

from collections.abc import Iterable
from functools import partial

from sqlalchemy import Connection, Engine

from longline.core.batch import BatchRules, FoundLink
from longline.pipeline.policies.link_rules import judge_by_filters
from longline.state import batch_changes, batch_members, batch_urls, frontier
from longline.state.batch_urls import Refused
from longline.state.db.engine import transact


def drop_all_refused(engine: Engine, rules: BatchRules) -> None:
    for links in batch_members.reached_in_chunks(engine, rules.id) if rules.include or rules.exclude else ():
        transact(engine, partial(drop_refused, rules=rules, links=links))


def drop_refused(connection: Connection, rules: BatchRules, links: Iterable[FoundLink]) -> None:
    judged = ((link, judge_by_filters(rules, link)) for link in links) if rules.include or rules.exclude else ()
    if refused := [Refused(link.id, refusal.reason, refusal.rule) for link, refusal in judged if refusal]:
        left = batch_urls.leave(connection, rules.id, refused)
        frontier.remove(connection, rules.id, left)
        batch_changes.note_left(connection, rules.id, left)
