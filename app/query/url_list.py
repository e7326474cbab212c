"""What became of each URL that the corpus, or some of its batches, know."""

import difflib
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from sqlalchemy import Engine, text

from longline.core.errors import UsageError
from longline.core.reasons import MEANINGS, Reason
from longline.core.settings.model import Settings
from longline.core.states import State
from longline.query.document_filters import AMONG_BATCHES, Filters
from longline.query.explain import Explanation, explain_each
from longline.state.db.engine import stream

Names = Iterable[str] | str | None

FAILING = "failing"  # no state of its own: a document whose last visit failed
STATES = (*map(str, State), "in_flight", FAILING)
_CHUNK = 500


def list_urls(
    engine: Engine, settings: Settings, filters: Filters, state: Names, reason: Names
) -> Iterator[Explanation]:
    """A host's URLs come together. What is asked for is checked at once, and the rest is streamed."""
    states, reasons = _words(state), _words(reason)
    for word in states - set(STATES):
        raise UsageError(f"unknown state {word!r}: choose from {', '.join(STATES)}")
    for word in reasons:
        try:
            Reason(word)
        except ValueError:
            close = [f"http_{word}"] if word.isdigit() else difflib.get_close_matches(word, MEANINGS, n=1)
            hint = f"did you mean {close[0]}?" if close else "`longline status` shows those that occur"
            raise UsageError(f"unknown reason {word!r}: {hint}") from None
    return _explained(engine, settings, filters, states, reasons)


def _explained(
    engine: Engine, settings: Settings, filters: Filters, states: Collection[str], reasons: Collection[str]
) -> Iterator[Explanation]:
    # Limits, pauses and leases refine the state `queued`, so that may turn out to be what is asked for.
    fits = f"""(p.state = 'queued' OR p.reason = 'listing' OR {"p.state = ANY(:states)" if states else "true"}
                AND {"p.reason = ANY(:reasons)" if reasons else "true"}) AND {filters.on_host}"""
    failing = "(SELECT failing AND state IN ('stored', 'duplicate') FROM pages WHERE url_id = {})"
    if FAILING in states:
        fits = f"({fits} OR {failing.format('p.url_id')} AND {filters.on_host})"
    if filters.batches is None:
        ids = f"SELECT url_id FROM members p WHERE {fits} UNION SELECT url_id FROM pages p WHERE {fits}"
    else:
        ids = f"SELECT DISTINCT url_id FROM members p WHERE batch_id + 0 {AMONG_BATCHES} AND {fits}"
    query = text(f"""
        SELECT url_id, (SELECT url FROM urls WHERE id = url_id),
               {failing.format("known.url_id") if FAILING in states else "false"} AS failing
        FROM ({ids}) known ORDER BY url_id
    """)
    rows = stream(engine, query, filters.parameters | {"states": list(states), "reasons": list(reasons)})
    while chunk := list(islice(rows, _CHUNK)):
        with engine.connect() as connection:
            found = list(explain_each(connection, {row.url_id: row.url for row in chunk}, settings, filters.batches))
        for row, one in zip(chunk, found, strict=True):
            if (not states or one.state in states or row.failing) and (not reasons or one.reason in reasons):
                yield one


def _words(given: Names) -> set[str]:
    items = [given] if isinstance(given, str) else given or ()
    return {word.strip().lower() for item in items for word in str(item).split(",") if word.strip()}
