"""Hosts: their gaps, pauses, walls and traps."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response

from longline.core.settings.controls import EVERY_HOST
from longline.core.units import count_of
from longline.pipeline.frontier.trap_cuts import lift, traps_of
from longline.query.host_details import host_details
from longline.query.host_list import page_of_hosts
from longline.query.rule_list import list_rules
from longline.query.walls import standing_walls
from longline.state.db.engine import transact
from longline.web import actions
from longline.web.console.rendering import go_to, host_link, page
from longline.web.console.routing import Typed, console_router
from longline.web.parameters import HostsQuery, Parameters, Pattern, Text
from longline.web.refusals import Refusal, blaming
from longline.web.served_corpus import Corpus, ServedCorpus

router = console_router()

_LISTED = 50


class Action(Parameters):
    action: Literal["pause", "resume", "gap", "accept", "lift"]
    delay: Text = "default"
    shape: Text | None = None


@router.get("/hosts")
def hosts(corpus: Corpus, request: Request, query: Annotated[HostsQuery, Query()]) -> Response:
    settings, batches = corpus.servers.settings.refresh(), corpus.batch_ids(query.batch)
    with corpus.servers.engine.connect() as connection:
        found = page_of_hosts(connection, settings, batches, query.q, query.cursor, _LISTED)
        cut = {trap.host for trap in traps_of(connection, [host.host for host in found.items]) if not trap.lifted}
        walls, rules = standing_walls(connection, batches), list_rules(connection, settings)
    typed = {name: value for name, value in request.query_params.items() if name != "cursor"}
    return page(request, "hosts", found=found, cut=cut, walls=walls, rules=rules, typed=typed)


@router.get("/hosts/{host}")
def host(corpus: Corpus, request: Request, host: Pattern) -> Response:
    return _page(corpus, request, host)


@router.post("/hosts/{host}")
def act(corpus: Corpus, request: Request, host: Pattern, typed: Typed) -> Response:
    form = Action.model_validate(typed)
    if form.action in ("pause", "resume"):
        actions.pause_host(corpus, host, form.action == "pause")
        said = f"{form.action.capitalize()}d {'the whole crawl' if host == EVERY_HOST else host}."
    elif form.action == "accept":
        said = f"Accepted. Fetching {count_of(corpus.crawler().accept_host(host), 'URL')} again."
    elif form.action == "lift":
        queued = transact(corpus.servers.engine, lambda db: lift(db, host, form.shape))
        said = f"Lifted. Queued {count_of(queued, 'URL')} again."
    else:
        try:
            with blaming("delay"):
                corpus.crawler().set_host(host, delay=form.delay)
        except Refusal as refusal:
            return _page(corpus, request, host, refusal, typed)
        said = "Saved the gap."
    return go_to("/" if host == EVERY_HOST and form.action != "gap" else host_link(host), said)


def _page(
    corpus: ServedCorpus,
    request: Request,
    host: str,
    refusal: Refusal | None = None,
    typed: dict[str, str] | None = None,
) -> Response:
    settings = corpus.servers.settings.refresh()
    with corpus.servers.engine.connect() as connection:
        details = host_details(connection, settings, host)
    delay = details.rules.rule.delay
    return page(request, "host", refusal, host=details, typed=typed or {"delay": "" if delay is None else f"{delay:g}"})
