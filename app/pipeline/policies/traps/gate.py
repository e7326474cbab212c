"""Decides, as a visit begins, which of its URLs lie in a trap, and how far it may go into shapes that are unproven."""

from collections import Counter
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, Engine, text

from longline.core.outcomes import Target
from longline.pipeline.policies.traps.shapes import Form, Shape, form_of
from longline.pipeline.policies.traps.yields import Yield, Yields
from longline.state.db.engine import as_array

_PROBE_ONE_IN = 16
_MOST_PROBES = 10
_UNPROVEN = Yield()

_FETCHED = text("""
    SELECT id FROM variants WHERE id = ANY(CAST(:ids AS uuid[]))
    UNION ALL SELECT url_id FROM pages WHERE url_id = ANY(CAST(:ids AS uuid[])) AND text_hash IS NOT NULL
""")
_PARENTS = text("""
    SELECT url_id, stale, (SELECT url FROM urls WHERE id = url_id) FROM pages WHERE url_id = ANY(CAST(:ids AS uuid[]))
""")


def fetched_before(connection: Connection, ids: Collection[str]) -> set[str]:
    """Those of these URLs that were fetched, as they are or with a parameter more."""
    return set(connection.scalars(_FETCHED, {"ids": as_array(ids)})) if ids else set()


def unique_id(form: Form, yields: Yields) -> str:
    """The id of the URL without its tokens and its cut parameters. One URL with each such id is still fetched."""
    return form.id_without({shape.parameter for shape in _cuts(form, yields)})


def screen(engine: Engine, yields: Yields, targets: Sequence[Target]) -> tuple[list[Target], dict[str, str]]:
    """The targets to deal with now, and the rule against each of them that is cut. The rest stay queued."""
    forms = {t.id: form_of(t.url) for t in targets if t.depth > 0 and not (t.known or t.recrawl or t.listing)}
    cuts = {page: found for page, form in forms.items() if (found := _cuts(form, yields))}
    known: set[str] = set()
    parents = {}
    if cuts:
        with engine.connect() as connection:
            known = fetched_before(connection, {unique_id(forms[page], yields) for page in cuts})
            ids = as_array({target.parent for target in targets if target.id in cuts and target.parent})
            parents = {page: (stale, url) for page, stale, url in connection.execute(_PARENTS, {"ids": ids})}

    taken, rules = [], {}
    counts: Counter[str] = Counter()
    for target in targets:
        form = forms.get(target.id)
        if form and target.id in cuts:
            stale, parent_url = parents.get(target.parent, (False, None))
            same_page = parent_url is not None and form_of(parent_url).path == form.path
            applying = (s for s in cuts[target.id] if stale or (s.rest and (same_page or yields[s.name].widespread)))
            shape, unique = next(applying, None), unique_id(form, yields)
            if (
                shape
                and (shape.rest is None or unique in known)
                and (stale or not _is_probe(target, yields[shape.name]))
            ):
                rules[target.id] = f"{shape.name} has given {yields[shape.name].barren:,} pages with nothing new"
            known.add(unique)
        if form and target.id not in rules:
            counts.update(shape.name for shape in form.shapes)
            if any(counts[shape.name] > yields.get(shape.name, _UNPROVEN).allowance for shape in form.shapes):
                break
        taken.append(target)
    return taken, rules


def _cuts(form: Form, yields: Yields) -> list[Shape]:
    return [shape for shape in form.shapes if yields.get(shape.name, _UNPROVEN).cut]


def _is_probe(target: Target, shape: Yield) -> bool:
    """A few URLs that real pages link to are fetched all the same, and end a cut that was wrong."""
    return shape.probes < _MOST_PROBES and int(target.id[-4:], 16) % _PROBE_ONE_IN == 0
