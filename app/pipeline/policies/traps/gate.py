"""Decides, as a visit begins, which of its URLs lie in a trap, and how far it may go into shapes that are unproven."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from longline.core.fetch_results import NotRequested
from longline.core.plain_text import one_line
from longline.core.reasons import Reason
from longline.core.visit import VisitUrl
from longline.pipeline.policies.traps.shapes import Form, Shape, form_of
from longline.pipeline.policies.traps.yields import Yield, Yields, is_untried

_PROBE_ONE_IN = 16
_MOST_PROBES = 10
_UNPROVEN = Yield()


def unique_id(form: Form, yields: Yields) -> str:
    """The id of the URL without its tokens and its cut parameters. One URL with each such id is still fetched."""
    return form.id_without({shape.parameter for shape in _cuts(form, yields)})


class TrapGate:
    """For one visit. The caller looks up its `unique_ids` and `parent_ids`, and gives `screen` the answers."""

    def __init__(self, yields: Yields, targets: Sequence[VisitUrl]) -> None:
        self._yields, self._targets = yields, targets
        new = (one for one in targets if one.depth > 0 and one.is_page and not (one.fresh_enough or one.recrawl))
        self._forms = {target.id: form_of(target.url) for target in new}
        self._cuts = {page: found for page, form in self._forms.items() if (found := _cuts(form, yields))}
        self.unique_ids = {unique_id(self._forms[page], yields) for page in self._cuts}
        self.parent_ids = {target.parent for target in targets if target.id in self._cuts and target.parent}

    def screen(
        self, fetched: Collection[str], parents: Mapping[str, tuple[bool, str | None]]
    ) -> tuple[list[VisitUrl], dict[str, NotRequested]]:
        """The targets to deal with now, and the refusal of each of them that is cut. The rest stay queued.

        `parents` says of each whether it had nothing new, and its URL.
        """
        yields, known, taken, refused = self._yields, set(fetched), [], {}
        counts: Counter[str] = Counter()
        for target in self._targets:
            form = self._forms.get(target.id)
            if form and (cuts := self._cuts.get(target.id)):
                stale, parent_url = parents.get(target.parent or "", (False, None))
                same_page = parent_url is not None and form_of(parent_url).path == form.path
                # This is how facets multiply, and it gets no trial in each part of the site.
                multiplies = same_page and (stale or _suspect_parameters(form, yields) > 1)
                tried = (shape for shape in cuts if multiplies or not is_untried(yields, shape))
                applying = (shape for shape in tried if stale or _applies_to_real_links(shape, yields, same_page))
                shape, unique = next(applying, None), unique_id(form, yields)
                repeats = shape is not None and (shape.rest is None or unique in known)
                if shape and repeats and (stale or not _is_probe(target, yields[shape.name])):
                    rule = one_line(f"{shape.name} has given {yields[shape.name].barren:,} pages with nothing new")
                    refused[target.id] = NotRequested(Reason.TRAP, rule, subject=shape.name, target=target)
                known.add(unique)
            if form and target.id not in refused:
                counts.update(shape.name for shape in form.shapes)
                if any(counts[shape.name] > yields.get(shape.name, _UNPROVEN).allowance for shape in form.shapes):
                    break
            taken.append(target)
        return taken, refused


def _cuts(form: Form, yields: Yields) -> list[Shape]:
    return [shape for shape in form.shapes if yields.get(shape.name, _UNPROVEN).cut]


def _suspect_parameters(form: Form, yields: Yields) -> int:
    return len({shape.parameter for shape in form.shapes if yields.get(shape.name, _UNPROVEN).suspect})


def _applies_to_real_links(shape: Shape, yields: Yields, same_page: bool) -> bool:
    own = yields[shape.name]
    return bool(shape.rest and not own.of_counter and (same_page or own.widespread))


def _is_probe(target: VisitUrl, shape: Yield) -> bool:
    """A few URLs that real pages link to are fetched all the same, and end a cut that was wrong."""
    return shape.probes < _MOST_PROBES and int(target.id[-4:], 16) % _PROBE_ONE_IN == 0
