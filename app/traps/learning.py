"""Judges a visit's pages, in the transaction that stores them: did each bring new content, or links to any?"""

import struct
from collections import defaultdict
from collections.abc import Collection, Sequence
from urllib.parse import unquote

from sqlalchemy import Connection, text

from longline.db.engine import as_array
from longline.frontier.rules import Link
from longline.outcomes import Fold, Outcome
from longline.traps.gate import fetched_before, unique_id
from longline.traps.phrases import ENOUGH, TITLE
from longline.traps.shapes import Form, Shape, form_of
from longline.traps.yields import Yields, note_barren, note_fruitful, pack_yields, read_yields
from longline.urls.keys import url_id

_REMEMBERED = 4096  # phrases of a host; what is forgotten counts as new, which errs towards fetching
_NEW_SHARE = 0.1

_LOCK = text("""
    INSERT INTO host_yields AS y (host_id) VALUES (:host) ON CONFLICT (host_id) DO UPDATE SET host_id = y.host_id
    RETURNING shapes, phrases
""")
_SAVE = text("""
    WITH marked AS (UPDATE pages SET stale = true WHERE url_id = ANY(CAST(:stale AS uuid[]))),
    added AS (INSERT INTO variants SELECT unnest(CAST(:variants AS uuid[])) ON CONFLICT DO NOTHING)
    UPDATE host_yields SET shapes = :shapes, phrases = :phrases WHERE host_id = :host
""")


def learn(
    connection: Connection, host: int, outcomes: Sequence[Outcome], folds: Collection[Fold], queued: Collection[Link]
) -> list[str]:
    """Returns the shapes whose cut has ended. Errors count for nothing: without links, they end by themselves."""
    fetched = [outcome for outcome in outcomes if outcome.requested]
    if not fetched:
        return []
    shapes, phrases = connection.execute(_LOCK, {"host": host}).one()
    yields, memory = read_yields(shapes), dict.fromkeys(struct.unpack(f"<{len(phrases) // 4}I", phrases))
    forms = {outcome.target.id: form_of(outcome.target.url) for outcome in fetched}
    rests = {shape.rest for form in forms.values() for shape in form.shapes if shape.rest}
    known = fetched_before(connection, rests)
    copies = {fold.id for fold in folds if fold.original[:16] == fold.id[:16]}  # a mirror is no trap
    leads: dict[str | None, list[Link]] = defaultdict(list)
    for link in queued:
        leads[link.parent].append(link)

    # A page with a plain URL may be folded for its text, and yet show a new picture.
    copies = {page for page in copies if page in forms and (forms[page].parameters or forms[page].tokens)}
    freshness = {
        o.target.id: _remember(memory, o.phrases) and o.target.id not in copies and o.reason != "soft_404"
        for o in fetched
        if o.phrases is not None
    }
    stale, variants, ended = [], set(), []
    for outcome in fetched:
        page, form = outcome.target.id, forms[outcome.target.id]
        end = url_id(outcome.location) if outcome.location else page  # a redirect is as good as what it led to
        read, fresh = end in freshness, freshness.get(end)
        if read and not fresh:
            stale.append(page)
        for shape in form.shapes:
            telling = read and (shape.rest is None or shape.rest in known)
            if telling and not fresh and not any(_leads_on(link, form, shape, yields) for link in leads[end]):
                note_barren(yields, shape)
            elif note_fruitful(yields, shape, telling=telling):
                ended.append(shape.name)
        if read and (own := {shape.rest for shape in form.shapes if shape.rest}):
            variants |= own | {unique_id(form, yields)}
            known |= own

    kept = list(memory)[-_REMEMBERED:]
    row = {"host": host, "shapes": pack_yields(yields), "phrases": struct.pack(f"<{len(kept)}I", *kept)}
    connection.execute(_SAVE, row | {"stale": as_array(stale), "variants": as_array(variants)})
    return ended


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
