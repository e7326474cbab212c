"""Judges a visit's pages, in the transaction that stores them: did each bring new content, or links to any?"""

import struct
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from sqlalchemy import Connection, Row, text

from longline.core.outcomes import Fold, Outcome
from longline.core.urls.keys import url_id
from longline.pipeline.frontier.link_rules import Link
from longline.pipeline.policies.traps.gate import fetched_before, unique_id
from longline.pipeline.policies.traps.phrases import ENOUGH, TITLE
from longline.pipeline.policies.traps.shapes import Form, Shape, form_of
from longline.pipeline.policies.traps.yields import Yields, note_barren, note_fruitful, pack_yields, read_yields
from longline.state.db.engine import as_array, as_json

_REMEMBERED = 4096  # phrases of a host; what is forgotten counts as new, which errs towards fetching
_NEW_SHARE = 0.1

_LOCK = text("""
    INSERT INTO host_yields AS y (host_id) SELECT unnest(CAST(:hosts AS bigint[]))
    ON CONFLICT (host_id) DO UPDATE SET host_id = y.host_id RETURNING host_id, shapes, phrases
""")
_SAVE = text("""
    WITH marked AS (UPDATE pages SET stale = true WHERE url_id = ANY(CAST(:stale AS uuid[]))),
    added AS (INSERT INTO variants SELECT unnest(CAST(:variants AS uuid[])) ON CONFLICT DO NOTHING)
    UPDATE host_yields y SET shapes = r.shapes, phrases = decode(r.phrases, 'base64')
    FROM json_to_recordset(:rows) AS r(host bigint, shapes text, phrases text)
    WHERE y.host_id = ANY(CAST(:hosts AS bigint[])) AND y.host_id = r.host
""")


@dataclass(slots=True)
class _Lessons:
    rows: list[dict[str, object]] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)
    variants: set[str] = field(default_factory=set)
    ended: list[tuple[int, str]] = field(default_factory=list)


def learn(
    connection: Connection, visits: Mapping[int, Sequence[Outcome]], folds: Collection[Fold], queued: Collection[Link]
) -> list[tuple[int, str]]:
    """Takes the first fetches of each host, in the order of the hosts' ids. Returns the shapes whose cut has ended."""
    if not visits:
        return []
    leads: dict[str | None, list[Link]] = defaultdict(list)
    for link in queued:
        leads[link.parent].append(link)
    copies = {fold.id for fold in folds if fold.original[:16] == fold.id[:16]}  # a mirror is no trap
    lessons, key = _Lessons(), {"hosts": as_array(visits)}
    for stored in connection.execute(_LOCK, key).all():
        _judge(connection, stored, visits[stored.host_id], copies, leads, lessons)
    found = {"rows": as_json(lessons.rows), "stale": as_array(lessons.stale), "variants": as_array(lessons.variants)}
    connection.execute(_SAVE, key | found)
    return lessons.ended


def _judge(
    connection: Connection,
    stored: Row[Any],
    fetched: Sequence[Outcome],
    copies: set[str],
    leads: dict[str | None, list[Link]],
    lessons: _Lessons,
) -> None:
    """Errors count for nothing: without links, they end by themselves."""
    host, shapes, phrases = stored.host_id, stored.shapes, stored.phrases
    yields, memory = read_yields(shapes), dict.fromkeys(struct.unpack(f"<{len(phrases) // 4}I", phrases))
    forms = {outcome.target.id: form_of(outcome.target.url) for outcome in fetched}
    rests = {shape.rest for form in forms.values() for shape in form.shapes if shape.rest}
    known = fetched_before(connection, rests)

    # A page with a plain URL may be folded for its text, and yet show a new picture.
    copies = {page for page in copies if page in forms and (forms[page].parameters or forms[page].tokens)}
    freshness = {
        o.target.id: _remember(memory, o.phrases) and o.target.id not in copies and o.reason != "soft_404"
        for o in fetched
        if o.phrases is not None
    }
    for outcome in fetched:
        page, form = outcome.target.id, forms[outcome.target.id]
        end = url_id(outcome.location) if outcome.location else page  # a redirect is as good as what it led to
        read, fresh = end in freshness, freshness.get(end)
        if read and not fresh:
            lessons.stale.append(page)
        for shape in form.shapes:
            telling = read and (shape.rest is None or shape.rest in known)
            if telling and not fresh and not any(_leads_on(link, form, shape, yields) for link in leads[end]):
                note_barren(yields, shape)
            elif note_fruitful(yields, shape, telling=telling):
                lessons.ended.append((host, shape.name))
        if read and (own := {shape.rest for shape in form.shapes if shape.rest}):
            lessons.variants |= own | {unique_id(form, yields)}
            known |= own

    kept = list(memory)[-_REMEMBERED:]
    lessons.rows.append({"host": host, "shapes": pack_yields(yields), "phrases": struct.pack(f"<{len(kept)}I", *kept)})


def _remember(memory: dict[int, None], phrases: dict[int, int]) -> bool:
    """Whether enough of them are new."""
    new = sum(weight for phrase, weight in phrases.items() if phrase not in memory)
    for phrase in phrases:
        memory.pop(phrase, None)
        memory[phrase] = None
    return new > 0 and new >= min(ENOUGH, _NEW_SHARE * sum(weight for weight in phrases.values() if weight != TITLE))


def _leads_on(link: Link, page: Form, shape: Shape, yields: Yields) -> bool:
    """Whether a new link promises more than another page of the same shape, or of one that is doing badly."""
    target = form_of(link.url)
    comes_back = len(page.path) > 1 and page.path in unquote(link.url.partition("?")[2])  # as in /login?next=…
    if target.origin != page.origin or comes_back:
        return False
    if any(
        other.name == shape.name or (other.name in yields and yields[other.name].suspect) for other in target.shapes
    ):
        return False
    names = dict(target.parameters)
    if shape.parameter in names or (shape.rest and not shape.parameter and target.tokens and page.tokens):
        return False
    return target.path != page.path or not any(name in names for name, _ in page.parameters)
