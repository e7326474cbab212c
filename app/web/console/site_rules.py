"""What was kept of a page and what was dropped, with a form that tries a site's selectors and saves them."""

from dataclasses import dataclass
from itertools import islice

from fastapi import Request, Response

from longline.core.settings.controls import HostRule
from longline.core.settings.site_rules import SiteRules, read_site_rules
from longline.core.units import count_of
from longline.query.block_verdicts import Preview, can_explain, preview, reading_settings
from longline.query.documents import Document
from longline.web import actions
from longline.web.console.document import OfDocument, stored
from longline.web.console.rendering import go_to, link, page
from longline.web.console.routing import Typed, console_router, lines
from longline.web.parameters import DocumentFilters
from longline.web.refusals import Refusal
from longline.web.served_corpus import Corpus, ServedCorpus

router = console_router()

_KINDS = ("content", "drop", "fields")
_OTHER_PAGES = 5
_MOST_RULES = 100
_WAIT_SECONDS = 10.0


@dataclass(frozen=True)
class Trial:
    document: Document
    preview: Preview

    @property
    def words(self) -> tuple[int, int]:
        """As stored, and by the rules that are tried."""
        return len(self.document.text.split()), sum(len(one.text.split()) for one in self.preview.blocks if one.kept)


@router.get("/document/blocks")
def blocks(corpus: Corpus, request: Request) -> Response:
    typed = dict(request.query_params)
    return _page(corpus, request, _document(corpus, typed), typed if typed.keys() & set(_KINDS) else None)


@router.post("/document/blocks")
def save(corpus: Corpus, request: Request, typed: Typed) -> Response:
    document = _document(corpus, typed)
    try:
        rules = _rules_in(typed)
    except Refusal:
        return _page(corpus, request, document, typed)
    fields: dict[str, str | None] = {**dict.fromkeys(_saved(corpus, document.host).fields), **rules.fields}
    corpus.crawler().set_host(document.host, content=rules.content, drop=rules.drop, fields=fields)
    report = actions.reprocess(corpus, [], [document.host], dry_run=False, seconds=_WAIT_SECONDS)
    said = "Its stored pages are being read again, which needs the workers."
    if report:
        said = f"Read {count_of(report.read, 'page')} again, of which {report.changed:,} changed."
        said += f" {count_of(report.left, 'page')} could not be read." if report.left else ""
    return go_to(link("/document", url=document.url), f"Saved the rules for {document.host}. {said}")


def _document(corpus: ServedCorpus, typed: dict[str, str]) -> Document:
    return stored(corpus, OfDocument.model_validate({"url": typed.get("url", "")}).url)


def _page(corpus: ServedCorpus, request: Request, document: Document, typed: dict[str, str] | None) -> Response:
    """Without `typed`, by the rules that are saved."""
    rules, refusal = None, None
    try:
        rules = None if typed is None else _rules_in(typed)
    except Refusal as error:
        refusal = error
    own = _tried(corpus, document, rules)
    others = _others(corpus, document, rules) if rules is not None else []
    shown = _as_typed(_saved(corpus, document.host)) if typed is None else typed
    return page(request, "site_rules", refusal, own=own, others=others, typed=shown, is_trial=rules is not None)


def _tried(corpus: ServedCorpus, document: Document, rules: SiteRules | None) -> Trial:
    settings = corpus.servers.settings.refresh()
    with corpus.servers.engine.connect() as connection:
        settings = reading_settings(connection, document, settings)
    return Trial(document, preview(document, settings, rules))


def _others(corpus: ServedCorpus, document: Document, rules: SiteRules) -> list[Trial]:
    """Ids are hashes, so the first pages of a host are a fair sample."""
    listed = actions.documents(corpus, DocumentFilters(host=[document.host]), None, 4 * _OTHER_PAGES).items
    others = (one for one in listed if one.host == document.host and one.url != document.url and can_explain(one))
    return [_tried(corpus, one, rules) for one in islice(others, _OTHER_PAGES)]


def _saved(corpus: ServedCorpus, host: str) -> SiteRules:
    return read_site_rules(corpus.servers.settings.refresh().controls.rules.get(host, HostRule()).site_rules)


def _as_typed(rules: SiteRules) -> dict[str, str]:
    fields = (f"{name}={rule}" for name, rule in rules.fields.items())
    return {"content": "\n".join(rules.content), "drop": "\n".join(rules.drop), "fields": "\n".join(fields)}


def _rules_in(typed: dict[str, str]) -> SiteRules:
    rules, faults = SiteRules(), {}
    for kind in _KINDS:
        try:
            rules = _rules_of_kind(kind, lines(typed.get(kind, ""))).over(rules)
        except ValueError as error:
            faults[kind] = str(error)
    if faults:
        raise Refusal.of_fields(faults)
    return rules


def _rules_of_kind(kind: str, given: list[str]) -> SiteRules:
    if len(given) > _MOST_RULES:
        raise ValueError(f"more than the limit of {_MOST_RULES} lines")
    if kind != "fields":
        rules = SiteRules(content=tuple(given)) if kind == "content" else SiteRules(drop=tuple(given))
    elif bad := next((line for line in given if "=" not in line), None):
        raise ValueError(f"each line needs a name, = and a selector, such as price=.price, not {bad!r}")
    else:
        rules = SiteRules(
            fields={name.strip(): rule.strip() for name, _, rule in (one.partition("=") for one in given)}
        )
    rules.check()
    return rules
