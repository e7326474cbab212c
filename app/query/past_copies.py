"""Finds the near copies of a past time among pages that have changed since, by reading what they said then."""

import logging
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from sqlalchemy import Engine, Row, text

from longline.content.fingerprints.minhash import DEFAULT_THRESHOLD, fingerprint, have_same_names, text_similarity
from longline.content.html.charset import html_of
from longline.content.html.page import ParseOptions, parse_page
from longline.core.http.headers import Headers
from longline.core.parse_results import Signature
from longline.core.settings.recipe import read_recipe
from longline.core.settings.storage_location import StorageLocation
from longline.core.stored_values import ComparedPage
from longline.core.urls.keys import url_id
from longline.pipeline.policies.fold_rule import copy_keys, on_one_site, sameness
from longline.query.document_filters import Filters
from longline.query.past_documents import GROUP, SINCE, live_sql
from longline.state.db.engine import stream
from longline.state.signatures import inflated
from longline.state.warc.record_format import decoded_response
from longline.state.warc.stored_records import LOCATIONS, Stored, places_of

log = logging.getLogger("longline")

# Near copies share their title, but for the site's name. That spares reading nearly all other pages.
_NAME = r"regexp_replace(lower(coalesce(l.title, '')), '\s[|·–—-]\s.*', '')"
# Those whose folds are known come first, and the rest in the order in which they were stored.
_NAMESAKES = f"""
    WITH named AS (SELECT l.*, {GROUP} AS known, {_NAME} AS name FROM ({{live}}) l), judged AS (
        SELECT *, known = encode(content_hash, 'hex') AS unknown,
               min(known) OVER name <> max(known) OVER name AND bool_or(known = encode(content_hash, 'hex')) OVER name
                   AS contested
        FROM named WINDOW name AS (PARTITION BY name)
    )
    SELECT l.*, p.bands, p.sketch, v.size, v.charset, v.recipe, {LOCATIONS},
           v.media_type IS NULL AND v.fallback_parser IS NOT TRUE AS readable
    FROM judged l JOIN versions v USING (url_id, fetched_at) JOIN pages p USING (url_id)
    WHERE contested AND (unchanged OR unknown) ORDER BY name, unknown, l.url_id <> l.root, {SINCE}, l.url_id
"""


def past_copies(engine: Engine, storage: StorageLocation, filters: Filters) -> dict[str, str]:
    """By group, the group that it was folded into."""
    rows = stream(engine, text(_NAMESAKES.replace("{live}", live_sql(filters))), filters.parameters)
    blocks = groupby(rows, lambda row: row.name)
    return dict(fold for _, block in blocks for fold in _folds(engine, storage, block))


def _folds(engine: Engine, storage: StorageLocation, namesakes: Iterable[Row[Any]]) -> Iterator[tuple[str, str]]:
    """As in a crawl, a key belongs to the first page that has it, so each is compared with a few others at most."""
    holders: dict[int, tuple[str, ComparedPage]] = {}
    sites: set[tuple[str, str]] = set()  # each group, with each host that has a page in it
    judged: set[str] = set()
    for row in namesakes:
        sites.add((row.known, row.url_id[:16]))
        if row.known in judged or (page := _compared(engine, storage, row)) is None:
            continue
        judged.add(row.known)
        keys = [*copy_keys(page), *page.signature.bands]
        others = dict(holders[key] for key in keys if key in holders) if row.unknown else {}
        for group, other in sorted(others.items(), key=lambda pair: sameness(page, pair[1]), reverse=True):
            is_first_abroad = not on_one_site(page, other) and (group, row.url_id[:16]) not in sites
            if (is_first_abroad or any(sameness(page, other))) and _are_near_copies(page, other, row.recipe):
                sites.add((group, row.url_id[:16]))
                yield row.known, group
                break
        else:
            holders |= {key: (row.known, page) for key in keys if key not in holders}


def _are_near_copies(page: ComparedPage, other: ComparedPage, recipe: str | None) -> bool:
    own, others, threshold = page.signature.sketch, other.signature.sketch, read_recipe(recipe).folding
    if not (own and others) or threshold == 0:
        return False
    return text_similarity(own, others, threshold or DEFAULT_THRESHOLD) is not None and have_same_names(own, others)


def _compared(engine: Engine, storage: StorageLocation, row: Row[Any]) -> ComparedPage | None:
    """None for a page that cannot be a near copy, or cannot be read: where unsure, it stays a document."""
    bands, sketch = _read_fingerprint(engine, storage, row) if row.unknown else (row.bands, inflated(row.sketch))
    if not sketch:
        return None
    named = row.canonical_url and url_id(row.canonical_url)
    return ComparedPage(
        Signature(row.url_id, row.content_hash, bands, sketch, named), row.url, row.text_hash, False, None
    )


def _read_fingerprint(engine: Engine, storage: StorageLocation, row: Row[Any]) -> tuple[list[int], bytes | None]:
    recipe = read_recipe(row.recipe)
    if not row.readable:  # a parser that was upset may crash or hang, and here nothing guards against that
        return [], None
    stored = Stored(engine, storage, row.url_id, row.fetched_at, places_of(row), row.size, row.charset)
    options = ParseOptions(extractor=recipe.extractor, rules=recipe.rules, rendered=bool(row.dom_at))
    try:
        if row.dom_at:
            html = stored.read("dom").decode()
        else:
            html = html_of(decoded_response(stored.read("body"), row.size)[1], row.charset)
        found = fingerprint(parse_page(html, row.url, Headers([]), options).content)
    except Exception as error:  # it may lie outside the filters, and must not end their export
        log.warning("cannot tell whether %s was a copy, as reading it raised %r", row.url, error)
        return [], None
    return (list(found.bands), found.sketch) if found else ([], None)
