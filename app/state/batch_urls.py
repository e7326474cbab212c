"""Owns `members`: what became of each URL in each batch. Once a URL is `reached`, its state follows its page's."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Connection, Engine, text

from longline.core.batch import FoundLink
from longline.core.parse_results import FeedEntries, PluginFaults
from longline.core.reasons import Reason
from longline.core.states import State
from longline.core.urls.keys import id_range, is_padded
from longline.core.urls.refusals import Refusal
from longline.state.db.engine import allow_idling, as_array, as_json
from longline.state.frontier_rank import as_stored, feature

_OF_IDS = "url_id = ANY(CAST(:ids AS uuid[]))"
_THIS_URL = "url_id = :id AND batch_id = :batch"
_AS_LINK = "url_id, (SELECT url FROM urls WHERE id = url_id), depth, parent"

WEAK = "coalesce({}.reason IN ('nofollow', 'off_topic', 'imported'), false)"
# A better link lowers a URL's depth, and lifts a refusal that rested on the worse link alone.
_RESPELT = "(m.padded AND NOT excluded.padded)"
_BETTER = f"(excluded.depth < m.depth OR {WEAK.format('m')})"
_LIFTED = f"""m.state = 'skipped' AND NOT m.reached
              AND (m.reason = 'depth' OR {WEAK.format("m")} OR excluded.depth = 0 OR {_RESPELT})"""
_ADD = text(f"""
    INSERT INTO members AS m (url_id, batch_id, depth, parent, state, reason, detail, merit, padded)
    SELECT id, :batch, depth, parent, CASE WHEN reason IS NULL THEN 'queued' ELSE 'skipped' END, reason, detail,
           coalesce(merit, '{{}}'), padded IS TRUE
    FROM json_to_recordset(:links)
        AS l(id uuid, depth int, parent uuid, reason text, detail text, merit real[], padded bool)
    ORDER BY id
    ON CONFLICT (url_id, batch_id) DO UPDATE SET
        padded = m.padded AND excluded.padded,
        depth = CASE WHEN {_BETTER} OR {_LIFTED} THEN excluded.depth ELSE m.depth END,
        parent = CASE WHEN {_BETTER} OR {_LIFTED} THEN excluded.parent ELSE m.parent END,
        merit = CASE WHEN {_BETTER} THEN excluded.merit ELSE m.merit END,
        state = CASE WHEN {_LIFTED} THEN excluded.state ELSE m.state END,
        reason = CASE WHEN {_LIFTED} THEN excluded.reason ELSE m.reason END,
        detail = CASE WHEN {_LIFTED} THEN excluded.detail ELSE m.detail END,
        subject = CASE WHEN {_LIFTED} THEN NULL ELSE m.subject END
    WHERE NOT {WEAK.format("excluded")} AND ({_BETTER} OR {_RESPELT})
    RETURNING url_id, state, reached
""")
_REFUSE = text("""
    UPDATE members m SET state = o.state, reason = o.reason, detail = o.detail, subject = o.subject
    FROM json_to_recordset(:rows) AS o(id uuid, state text, reason text, detail text, subject text)
    WHERE m.url_id = o.id AND m.batch_id = :batch AND NOT m.reached
""")
_LEAVE = text("""
    UPDATE members m SET reached = false, due_at = NULL, state = o.state, reason = o.reason, detail = o.detail
    FROM json_to_recordset(:rows) AS o(id uuid, state text, reason text, detail text)
    WHERE m.url_id = o.id AND m.batch_id = :batch AND m.reached AND m.parent IS NOT NULL RETURNING m.url_id
""")
# These are not worth asking for again.
_NEVER_AGAIN = "('not_html', 'listing', 'purged')"
_REACH = text(f"""
    UPDATE members m SET reached = true, detail = NULL, merit = r.features, state = p.state, reason = p.reason,
        topic_score = coalesce(r.topic_score, m.topic_score),
        due_at = CASE WHEN coalesce(p.reason, '') NOT IN {_NEVER_AGAIN}
                 THEN coalesce(r.at, p.checked_at + make_interval(secs => r.seconds)) END
    FROM json_to_recordset(:rows) AS r(id uuid, features real[], topic_score real, at timestamptz, seconds float8),
         LATERAL (SELECT state, reason, status, checked_at FROM pages WHERE url_id = r.id OFFSET 0) p
    WHERE m.url_id = r.id AND m.url_id = ANY(CAST(:ids AS uuid[])) AND m.batch_id = :batch
    RETURNING m.url_id, m.depth, p.state = 'redirected' AND p.status >= 300 AS passed_through
""")
_FOLLOW_PAGES = text("""
    UPDATE members m SET state = p.state, reason = p.reason FROM pages p
    WHERE p.url_id = ANY(CAST(:ids AS uuid[])) AND m.url_id = ANY(CAST(:ids AS uuid[]))
      AND m.url_id = p.url_id AND m.reached AND (m.state, m.reason) IS DISTINCT FROM (p.state, p.reason)
""")
_NOTE_FAULTS = text("""
    UPDATE members m SET plugin_faults = f.faults FROM json_to_recordset(:rows) AS f(id uuid, faults jsonb)
    WHERE (m.url_id, m.batch_id) = (f.id, :batch)
""")
# URLs that were never requested: those refused for one of the reasons, those whose host failed, and the queued.
_OPEN = f"""
    NOT reached AND (state = 'failed' OR reason = ANY(:reasons) OR (:queued AND state = 'queued')
                     OR (reason = 'off_topic' AND {feature("m", "off_topic_steps")} <= :topic_detour))
"""
_FIND_OPEN = text(f"SELECT url_id FROM members m WHERE batch_id + 0 = :batch AND {_OPEN}")
_LOCK_OPEN = text(f"""
    SELECT {_AS_LINK}, state, reason FROM members m WHERE {_OF_IDS} AND batch_id = :batch AND {_OPEN}
    ORDER BY url_id FOR UPDATE
""")
_REQUEUE = "UPDATE members SET state = 'queued', reason = NULL, detail = NULL, subject = NULL WHERE NOT reached AND"
_REQUEUE_IDS = text(f"{_REQUEUE} {_OF_IDS} AND batch_id = :batch")
_REQUEUE_OF_HOST = text(f"""
    {_REQUEUE} url_id BETWEEN CAST(:first AS uuid) AND CAST(:last AS uuid) AND reason = :reason
      AND (CAST(:subjects AS text[]) IS NULL OR subject = ANY(CAST(:subjects AS text[])))
    RETURNING batch_id, {_AS_LINK}
""")
_REQUEUE_MISTAKEN_SEED = text(f"{_REQUEUE} {_THIS_URL} AND reason = 'listing'")
_SEED_FAILED = text(f"""
    UPDATE members SET state = :state, reason = :reason, detail = :detail
    WHERE {_THIS_URL} AND depth = 0 AND NOT reached AND state IN ('skipped', 'failed')
""")
_MARK_AS_FEED = text("UPDATE members SET reason = 'listing' WHERE url_id = :id AND reason = 'not_html'")
_MARK_PURGED = text(f"""
    UPDATE members SET reached = true, state = 'skipped', reason = 'purged', detail = NULL, subject = NULL,
        topic_score = NULL, due_at = NULL
    WHERE {_OF_IDS} AND (reached OR state = 'queued')
""")
_UNMARK_PURGED = text(f"""
    UPDATE members SET reached = false, state = 'queued', reason = NULL WHERE {_OF_IDS} AND reason = 'purged'
      AND batch_id IN (SELECT id FROM batches WHERE NOT deleting) RETURNING batch_id, {_AS_LINK}
""")
REMOVED_AT_ONCE = 5000
_REMOVE_SOME = text(f"""
    DELETE FROM members WHERE batch_id = :batch AND url_id = ANY(ARRAY(
        SELECT url_id FROM members WHERE batch_id + 0 = :batch LIMIT {REMOVED_AT_ONCE})) RETURNING url_id
""")
_PLAN = text(f"""
    UPDATE members m SET due_at = coalesce(CAST(:at AS timestamptz), p.checked_at + make_interval(secs => :seconds))
    FROM pages p WHERE m.batch_id + 0 = :batch AND m.reached AND p.url_id = m.url_id
      AND coalesce(p.reason, '') NOT IN {_NEVER_AGAIN}
""")
# A date without a time may stand for later that day than our visit, so a date that has moved counts for a day more.
_HINT = text("""
    UPDATE members m SET period = e.period, modified = greatest(m.modified, e.modified),
        due_at = CASE WHEN :recrawls AND m.due_at IS NOT NULL AND e.modified > coalesce(m.modified, '-infinity')
                       AND (SELECT checked_at FROM pages WHERE url_id = m.url_id)
                           < e.modified + CASE WHEN m.modified IS NULL THEN interval '0' ELSE interval '1 day' END
                      THEN least(m.due_at, now()) ELSE m.due_at END
    FROM json_to_recordset(:entries) AS e(id uuid, modified timestamptz, period real)
    WHERE (m.url_id, m.batch_id) = (e.id, :batch)
      AND (e.modified > coalesce(m.modified, '-infinity') OR e.period IS DISTINCT FROM m.period)
""")
_HURRY_SEEDS = text("""
    UPDATE members SET due_at = least(due_at, (SELECT renews_at FROM batches WHERE id = :batch))
    WHERE batch_id + 0 = :batch AND depth = 0 AND due_at IS NOT NULL
""")
_LOCK_DUE = text(f"""
    SELECT {_AS_LINK} FROM members WHERE batch_id + 0 = :batch AND due_at <= now() ORDER BY due_at LIMIT :most
    FOR NO KEY UPDATE SKIP LOCKED
""")
_POSTPONE = text(f"UPDATE members SET due_at = :until WHERE {_OF_IDS} AND batch_id = :batch")


class _AddedRow(Struct, omit_defaults=True, gc=False):
    id: str
    depth: int
    parent: str | None = None
    merit: tuple[float, ...] = ()
    padded: bool = False
    reason: Reason | None = None
    detail: str | None = None


class Refused(Struct, frozen=True):
    id: str
    reason: Reason
    detail: str | None
    state: State = State.SKIPPED
    subject: str | None = None


class Reached(Struct, frozen=True, omit_defaults=True):
    """A URL that has a page. Its next visit is `at` a time, or so many `seconds` after its last; never with neither."""

    id: str
    features: tuple[float, ...]  # as stored
    topic_score: float | None = None
    at: datetime | None = None
    seconds: float | None = None


def add(
    connection: Connection, batch: int, links: Iterable[FoundLink], refused: Mapping[str, Refusal]
) -> Sequence[tuple[str, str, bool]]:
    """Locks the rows of all the links. Gives `url_id`, `state` and `reached` of those that are new or improved."""
    rows = [_row(link, refused.get(link.id)) for link in links]
    return connection.execute(_ADD, {"batch": batch, "links": as_json(rows)}).all()


def _row(link: FoundLink, refusal: Refusal | None) -> _AddedRow:
    reason, detail = (refusal.reason, refusal.rule) if refusal else (None, None)
    return _AddedRow(link.id, link.depth, link.parent, as_stored(link.features), is_padded(link.url), reason, detail)


def refuse(connection: Connection, batch: int, refusals: Sequence[Refused]) -> None:
    """A URL that has a page keeps that page's state."""
    if refusals:
        connection.execute(_REFUSE, {"rows": as_json(refusals), "batch": batch})


def leave(connection: Connection, batch: int, refusals: Sequence[Refused]) -> Sequence[str]:
    """Gives those that the batch had reached, and now holds no more."""
    return connection.scalars(_LEAVE, {"rows": as_json(refusals), "batch": batch}).all()


def mark_reached(connection: Connection, batch: int, reached: Sequence[Reached]) -> Sequence[tuple[str, int, bool]]:
    """Gives each one's `url_id`, its `depth`, and whether an HTTP redirect only `passed_through` it."""
    values = {"rows": as_json(reached), "ids": as_array(one.id for one in reached), "batch": batch}
    return connection.execute(_REACH, values).all()


def follow_pages(connection: Connection, ids: Collection[str]) -> None:
    """Copies the state of these pages to every batch that has reached them."""
    if ids:
        connection.execute(_FOLLOW_PAGES, {"ids": as_array(ids)})


def note_faults(connection: Connection, batch: int, faults: Mapping[str, PluginFaults]) -> None:
    """By URL id, for rows that the caller has locked."""
    if rows := [{"id": url_id, "faults": own} for url_id, own in faults.items()]:
        connection.execute(_NOTE_FAULTS, {"batch": batch, "rows": as_json(rows)})


@dataclass(frozen=True)
class OpenUrls:
    """A batch's URLs that were refused for one of the `reasons` or whose host failed, and perhaps the `queued`."""

    batch: int
    reasons: list[Reason]
    queued: bool
    topic_detour: int

    def in_chunks(self, engine: Engine, size: int) -> Iterator[Sequence[str]]:
        with engine.connect() as reader:
            allow_idling(reader)
            yield from reader.execution_options(yield_per=size).scalars(_FIND_OPEN, vars(self)).partitions()

    def lock(self, connection: Connection, ids: Collection[str]) -> list[tuple[FoundLink, State, str | None]]:
        """Those of the ids that still are such URLs, each with its state and reason."""
        rows = connection.execute(_LOCK_OPEN, vars(self) | {"ids": as_array(ids)})
        return [(FoundLink(*link), State(state), reason) for *link, state, reason in rows]


def requeue(connection: Connection, batch: int, ids: Collection[str]) -> None:
    connection.execute(_REQUEUE_IDS, {"batch": batch, "ids": as_array(ids)})


def requeue_of_host(
    connection: Connection, host: int, reason: Reason, subjects: Collection[str] | None
) -> list[tuple[int, FoundLink]]:
    """Those skipped for the reason, in any batch. With `subjects`, only where the reason rests on one of them."""
    first, last = id_range(host)
    choice = {"first": first, "last": last, "reason": reason, "subjects": None if subjects is None else list(subjects)}
    return [(batch, FoundLink(*link)) for batch, *link in connection.execute(_REQUEUE_OF_HOST, choice)]


def requeue_mistaken_seed(connection: Connection, batch: int, url_id: str) -> bool:
    """For a seed that was skipped as a sitemap or feed, and is none. False if it is no such seed."""
    return connection.execute(_REQUEUE_MISTAKEN_SEED, {"id": url_id, "batch": batch}).rowcount > 0


def fail_seed(connection: Connection, batch: int, failure: Refused) -> None:
    """Tells a seed that was taken for a sitemap or feed why it could not be read."""
    connection.execute(_SEED_FAILED, asdict(failure) | {"batch": batch})


def mark_as_feed(connection: Connection, url_id: str) -> None:
    connection.execute(_MARK_AS_FEED, {"id": url_id})


def mark_purged(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(_MARK_PURGED, {"ids": as_array(ids)})


def unmark_purged(connection: Connection, ids: Collection[str]) -> list[tuple[int, FoundLink]]:
    """Gives each with its batch, for the caller to queue."""
    return [(batch, FoundLink(*link)) for batch, *link in connection.execute(_UNMARK_PURGED, {"ids": as_array(ids)})]


def remove_some(connection: Connection, batch: int) -> Sequence[str]:
    return connection.scalars(_REMOVE_SOME, {"batch": batch}).all()


def plan_recrawls(connection: Connection, batch: int, at: datetime | None, seconds: float | None) -> None:
    """Makes every page due `at` a time, or so many `seconds` after its last visit, or with neither never."""
    connection.execute(_PLAN, {"batch": batch, "at": at, "seconds": seconds})


def note_hints(connection: Connection, batch: int, entries: FeedEntries, *, make_due: bool) -> None:
    """Keeps the dates and periods that a sitemap or feed gives, and may make the pages due that have changed."""
    if hints := [
        {"id": entry, "modified": entries.modified.get(entry), "period": entries.periods.get(entry)}
        for entry in sorted(entries.modified.keys() | entries.periods.keys())
    ]:
        connection.execute(_HINT, {"batch": batch, "entries": as_json(hints), "recrawls": make_due})


def hurry_seeds(connection: Connection, batch: int) -> None:
    connection.execute(_HURRY_SEEDS, {"batch": batch})


def lock_due(connection: Connection, batch: int, most: int) -> list[FoundLink]:
    return [FoundLink(*row) for row in connection.execute(_LOCK_DUE, {"batch": batch, "most": most})]


def postpone(connection: Connection, batch: int, ids: Collection[str], until: datetime | None) -> None:
    connection.execute(_POSTPONE, {"batch": batch, "ids": as_array(ids), "until": until})
