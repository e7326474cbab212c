"""What became of each URL that the corpus, or some of its batches, know. A host's URLs come together."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from sqlalchemy import Connection, Engine, text

from longline.core.errors import UsageError
from longline.core.reasons import MEANINGS, Reason
from longline.core.settings.model import Settings
from longline.core.states import State
from longline.query.document_filters import AMONG_BATCHES, Filters
from longline.query.explain import Explanation, explain_each
from longline.query.paging import Page, Window, are_small, id_of, matching_ids, scan
from longline.state.db.engine import as_array, stream

Names = Iterable[str] | str | None

FAILING = "failing"  # no state of its own: a document whose last visit failed
STATES = (*map(str, State), "in_flight", FAILING)
_CHUNK = 500
_IS_FAILING = "(SELECT failing AND state IN ('stored', 'duplicate') FROM pages WHERE url_id = {})"
_URLS = "SELECT known, (SELECT url FROM urls WHERE id = known), {} AS failing FROM unnest(CAST(:ids AS uuid[])) known"


@dataclass(frozen=True)
class _Choice:
    filters: Filters
    states: set[str]
    reasons: set[str]

    @property
    def may_fit(self) -> str:
        """For a page or a batch URL, as `p`. Only its explanation has the last word."""
        states, reasons = self.states, self.reasons
        exact = "p.state = ANY(:states)" if states else "true"
        exact += " AND p.reason = ANY(:reasons)" if reasons else ""
        # Leases, pauses and limits refine the state `queued`, so that may turn out to be what is asked for.
        held_back = State.SKIPPED in states and (not reasons or reasons & {Reason.BUDGET, Reason.CANCELLED})
        refined = "p.state = 'queued' OR " if not states or states & {State.QUEUED, "in_flight"} or held_back else ""
        failing = f" OR {_IS_FAILING.format('p.url_id')}" if FAILING in states else ""
        return f"({refined}p.reason = 'listing' OR {exact}{failing})"

    @property
    def parameters(self) -> dict[str, object]:
        return self.filters.parameters | {"states": list(self.states), "reasons": list(self.reasons)}

    def explained(
        self, connection: Connection, ids: Sequence[str], settings: Settings
    ) -> list[tuple[str, Explanation]]:
        query = text(_URLS.format(_IS_FAILING.format("known") if FAILING in self.states else "false"))
        rows = [row for row in connection.execute(query, {"ids": as_array(ids)}) if row.url]
        found = explain_each(connection, {row.known: row.url for row in rows}, settings, self.filters.batches)
        return [
            (row.known, one)
            for row, one in zip(rows, found, strict=True)
            if (not self.states or one.state in self.states or row.failing)
            and (not self.reasons or one.reason in self.reasons)
        ]


def list_urls(
    engine: Engine, settings: Settings, filters: Filters, state: Names, reason: Names
) -> Iterator[Explanation]:
    """What is asked for is checked at once, and the rest is streamed."""
    return _streamed(engine, settings, _Choice(filters, given_states(state), given_reasons(reason)))


def _streamed(engine: Engine, settings: Settings, choice: _Choice) -> Iterator[Explanation]:
    fits = f"{choice.may_fit} AND {choice.filters.on_host}"
    if choice.filters.batches is None:
        query = f"SELECT url_id FROM members p WHERE {fits} UNION SELECT url_id FROM pages p WHERE {fits}"
    else:
        query = f"SELECT DISTINCT url_id FROM members p WHERE batch_id + 0 {AMONG_BATCHES} AND {fits}"
    ids = (row.url_id for row in stream(engine, text(f"{query} ORDER BY url_id"), choice.parameters))
    while chunk := list(islice(ids, _CHUNK)):
        with engine.connect() as connection:
            found = choice.explained(connection, chunk, settings)
        yield from (one for _, one in found)


def page_of_urls(
    connection: Connection,
    settings: Settings,
    filters: Filters,
    state: Names,
    reason: Names,
    cursor: str | None,
    limit: int,
) -> Page[Explanation]:
    choice = _Choice(filters, given_states(state), given_reasons(reason))
    members = "members"
    if are_small(connection, filters.batches):
        members = f"(SELECT * FROM members WHERE batch_id + 0 {AMONG_BATCHES} OFFSET 0)"
    elif choice.states and choice.states <= {"failed", "gone"}:
        members = "(SELECT * FROM members WHERE state IN ('failed', 'gone'))"  # these have an index of their own
    fits, tables = choice.may_fit, [members, "pages"]
    if filters.batches is not None:
        fits, tables = f"batch_id {AMONG_BATCHES} AND {fits}", [members]
    # Ties are kept, as a URL has a row in each of its batches.
    window = "ORDER BY url_id FETCH FIRST (:size) ROWS WITH TIES"
    parts = (
        f"(SELECT url_id, {fits} AS fits FROM {table} p WHERE url_id > :after AND {filters.on_host} {window})"
        for table in tables
    )
    rows = f"SELECT * FROM ({' UNION ALL '.join(parts)}) known {window}"

    def look(after: str, size: int, most: int) -> Window[Explanation]:
        ids, last = matching_ids(connection, rows, choice.parameters, after, size, max(most, min(size, _CHUNK) // 2))
        return Window(choice.explained(connection, ids, settings), last)

    return scan(look, id_of(cursor), limit)


def given_states(given: Names) -> set[str]:
    states = _words(given)
    for word in states - set(STATES):
        raise UsageError(f"unknown state {word!r}: choose from {', '.join(STATES)}")
    return states


def given_reasons(given: Names) -> set[str]:
    reasons = _words(given)
    for word in reasons:
        try:
            Reason(word)
        except ValueError:
            close = [f"http_{word}"] if word.isdigit() else difflib.get_close_matches(word, MEANINGS, n=1)
            hint = f"did you mean {close[0]}?" if close else "`longline status` shows those that occur"
            raise UsageError(f"unknown reason {word!r}: {hint}") from None
    return reasons


def _words(given: Names) -> set[str]:
    items = [given] if isinstance(given, str) else given or ()
    return {word.strip().lower() for item in items for word in str(item).split(",") if word.strip()}
