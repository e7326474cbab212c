"""Hosts, their rules, and reading their pages again."""

from typing import Annotated, Any

from fastapi import Query, Response
from pydantic import Field, model_validator

from longline.core.errors import UsageError
from longline.pipeline.frontier.access_options import given_access
from longline.pipeline.frontier.host_controls import given_change
from longline.pipeline.frontier.trap_cuts import lift
from longline.query.host_details import host_details
from longline.query.host_list import page_of_hosts
from longline.query.rule_list import list_rules, rules_of
from longline.runtime.reprocess import ReprocessReport
from longline.state.db.engine import transact
from longline.web import actions
from longline.web.batch_form import OPERATORS_OWN, refuse_variables
from longline.web.limits import PATIENCE_SECONDS
from longline.web.parameters import BatchNames, Body, HostName, Hosts, HostsQuery, Pattern, Text, passing
from longline.web.refusals import Refusal, blaming
from longline.web.safe_responses import json_response
from longline.web.served_corpus import Corpus, ServedCorpus
from longline.web.v1 import shapes
from longline.web.v1.batches import GOES_ON
from longline.web.v1.routing import api_router

router = api_router("hosts")

_ANY_HOST = "example.org"


def _rule(name: str) -> Any:
    nothing: dict[str, Any] = dict.fromkeys(("delay", "queue", "content", "drop", "fields"))
    return passing(lambda value: given_change(_ANY_HOST, head=False, **nothing | {name: value}))


def _check_headers(headers: dict[str, str | None]) -> None:
    refuse_variables(given_access(_ANY_HOST, None, None, None, headers, None).headers)


def _check_ignore(names: list[str]) -> None:
    if "robots" in (given_access(_ANY_HOST, None, None, None, None, names).ignored or ""):
        raise UsageError("robots.txt cannot be lifted over HTTP")


class HostForm(Body):
    """The options of `Crawler.set_host`. What is left out stays, and "default" takes a value away."""

    delay: Annotated[Any, _rule("delay"), Field(description="Seconds between requests.")] | None = None
    queue: Annotated[Text, _rule("queue")] | None = None
    head: bool | None = None
    content: Annotated[list[Text], Field(max_length=100), _rule("content")] | None = None
    drop: Annotated[list[Text], Field(max_length=100), _rule("drop")] | None = None
    fields: Annotated[dict[Text, Text | None], Field(max_length=100), _rule("fields")] | None = None
    headers: Annotated[dict[Text, Text | None], Field(max_length=100), passing(_check_headers)] | None = None
    ignore: Annotated[list[Text], passing(_check_ignore), Field(description="nofollow and noindex.")] | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_the_operators_own(cls, given: Any) -> Any:
        """Another login page would be sent the password that is stored."""
        if isinstance(given, dict) and (own := sorted(given.keys() & {"login", "login_fields", "cookies"})):
            raise Refusal.of_fields(dict.fromkeys(own, OPERATORS_OWN))
        return given


class Lift(Body):
    shape: Annotated[Text | None, Field(description="By default, all.")] = None


class ReprocessOrder(Body):
    batch: BatchNames = []
    host: Hosts = []
    dry_run: bool = False


@router.get("/hosts", response_model=shapes.Page[shapes.ListedHost])
def hosts(corpus: Corpus, query: Annotated[HostsQuery, Query()]) -> Response:
    """By name, each with the rules that were set for it. `queued` and `pages` count up to 10,000."""
    settings, batches = corpus.servers.settings.refresh(), corpus.batch_ids(query.batch)
    with corpus.servers.engine.connect() as connection:
        page = page_of_hosts(connection, settings, batches, query.q, query.cursor, query.limit)
        rules = rules_of(connection, settings, [host.host for host in page.items])
    items = [vars(host) | {"rules": own.as_record()} for host, own in zip(page.items, rules, strict=True)]
    return json_response({"items": items, "next": page.next})


@router.get("/rules", response_model=shapes.Page[shapes.Rules])
def rules(corpus: Corpus) -> Response:
    """All that was set for hosts and patterns, but no secret."""
    settings = corpus.servers.settings.refresh()
    with corpus.servers.engine.connect() as connection:
        return json_response({"items": [own.as_record() for own in list_rules(connection, settings)], "next": None})


@router.get("/hosts/{host}", response_model=shapes.Host)
def host(corpus: Corpus, host: Pattern) -> Response:
    """A host or a pattern such as `*.example.org`, with its rules, walls and traps."""
    return _described(corpus, host)


@router.patch("/hosts/{host}", response_model=shapes.Host)
def set_host(corpus: Corpus, host: Pattern, form: HostForm) -> Response:
    """Changes how a host or a pattern is treated, in every batch. /reprocess applies selectors to stored pages."""
    if not (given := form.model_dump(exclude_none=True)):
        raise Refusal.of_fields({"body": f"say what to change: {', '.join(HostForm.model_fields)}"})
    with blaming("host"):
        corpus.crawler().set_host(host, **given)
    return _described(corpus, host)


@router.post("/hosts/{host}/pause", response_model=shapes.Host)
def pause_host(corpus: Corpus, host: Pattern) -> Response:
    """Sends it no more requests. `*` pauses the whole crawl."""
    actions.pause_host(corpus, host, True)
    return _described(corpus, host)


@router.post("/hosts/{host}/resume", response_model=shapes.Host)
def resume_host(corpus: Corpus, host: Pattern) -> Response:
    actions.pause_host(corpus, host, False)
    return _described(corpus, host)


@router.post("/hosts/{host}/accept", response_model=shapes.Requeued)
def accept_host(corpus: Corpus, host: HostName) -> Response:
    """Takes what the host answers as real, though it looks like a wall."""
    return json_response({"due": corpus.crawler().accept_host(host)})


@router.post("/hosts/{host}/lift", response_model=shapes.Requeued)
def lift_traps(corpus: Corpus, host: HostName, cut: Lift | None = None) -> Response:
    """Ends the cut of a trap for good, and queues its URLs again."""
    return json_response(
        {"due": transact(corpus.servers.engine, lambda db: lift(db, host, cut.shape if cut else None))}
    )


@router.post("/reprocess", response_model=ReprocessReport, responses=GOES_ON)
def reprocess(corpus: Corpus, order: ReprocessOrder) -> Response:
    """Reads stored pages again with the present extractor and site rules. It sends no request."""
    report = actions.reprocess(corpus, order.batch, order.host, dry_run=order.dry_run, seconds=PATIENCE_SECONDS)
    return json_response(report) if report else json_response({"message": "It goes on: ask again to wait for it."}, 202)


def _described(corpus: ServedCorpus, pattern: str) -> Response:
    settings = corpus.servers.settings.refresh()
    with corpus.servers.engine.connect() as connection:
        found = host_details(connection, settings, pattern)
    return json_response(vars(found) | {"rules": found.rules.as_record()})
