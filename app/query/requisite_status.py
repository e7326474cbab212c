"""What became of requisites: of one, for `why`, and of a batch's, in numbers."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Row, text

from longline.core.plain_text import one_line
from longline.core.reasons import Reason, meaning_of
from longline.core.requisites import Role
from longline.core.states import State
from longline.state import requisites
from longline.state.db.engine import as_array
from longline.state.hosts import HOST_TROUBLE
from longline.state.requisite_uses import USERS_IN_BATCH, needed_by

_OF_PAGES = text(f"""
    SELECT r.*, u.user, u.until, q.tries, q.due_at, q.last_error, q.waits,
           (SELECT notes FROM versions WHERE (url_id, fetched_at) = (r.url_id, r.version_at))
    FROM requisites r LEFT JOIN LATERAL (
        SELECT until, coalesce((SELECT url FROM urls WHERE id = user_id),
                               (SELECT url FROM requisites WHERE url_id = user_id)) AS user
        FROM ((SELECT * FROM requisite_uses WHERE requisite_id = r.url_id AND until IS NULL LIMIT 100)
              UNION ALL (SELECT * FROM requisite_uses WHERE requisite_id = r.url_id LIMIT 100)) few
        ORDER BY until DESC NULLS FIRST, user_id = r.root DESC, nested, since LIMIT 1) u ON true
    LEFT JOIN LATERAL (
        SELECT tries, greatest(due_at, h.next_at, now()) AS due_at, last_error,
               CASE WHEN b.cancelled THEN ARRAY['cancelled', 'the batch was cancelled']
                    WHEN h.paused OR b.paused IS NOT NULL THEN ARRAY['paused', 'until its host or batch is resumed']
                    WHEN h.next_at > now() AND h.trouble IS NOT NULL
                    THEN ARRAY[h.trouble, 'its host is left alone after ' || {HOST_TROUBLE}] END AS waits
        FROM frontier f JOIN hosts h ON h.id = f.host_id JOIN batches b ON b.id = f.batch_id
        WHERE f.url_id = r.url_id ORDER BY b.cancelled LIMIT 1) q ON true
    WHERE r.page_id = ANY(CAST(:ids AS uuid[])) ORDER BY r.version_at NULLS FIRST
""")
_COUNTS = text(f"""
    SELECT state, reason, count(*), min(url) AS example FROM requisites r
    WHERE url_id IN ({needed_by(USERS_IN_BATCH, "u.until IS NULL")}) AND (role <> 'robots' OR state = 'stored')
      AND (checked_at IS NOT NULL OR reason IS NOT NULL OR EXISTS (SELECT FROM frontier WHERE url_id = r.url_id))
    GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2
""")


def requisites_by_page(connection: Connection, pages: Collection[str]) -> dict[str, Row[Any]]:
    """By the id that its URL has as a page. Of several spellings, the one that was fetched last."""
    return {row.page_id: row for row in connection.execute(_OF_PAGES, {"ids": as_array(pages)})}


def facts_of(row: Row[Any]) -> dict[str, Any]:
    """As the fields of an `Explanation`."""
    what = f"it is {Role(row.role).meaning}" + (f" of {row.user}" if row.user else "")
    state, reason, rule, notes = row.state, row.reason, row.detail, [what, *(row.notes or ())]
    if state in (State.STORED, State.REDIRECTED) and rule and rule.startswith("the last visit"):
        notes.append(rule)
        rule = None
    elif state == State.STORED and rule:
        notes.append(rule)
    if state == State.STORED:
        reason, rule, notes = Reason.REQUISITE, what, notes[1:]
    elif row.due_at and state != State.REDIRECTED:
        reason, rule = row.waits or (Reason.RETRY if row.last_error else None, row.last_error)
        state = State.SKIPPED if reason == Reason.CANCELLED else State.QUEUED
    elif reason == Reason.TOO_MANY:
        rule = meaning_of(reason)
    if row.until:
        notes.append("no page needs it any more, but older versions do")
    return {
        "state": state,
        "reason": reason and str(reason),
        "rule": rule and one_line(rule),
        "linked_from": row.user,
        "attempts": row.tries or int(row.status is not None),
        "next_visit": row.due_at,
        "status": row.status,
        "checked_at": row.checked_at,
        "redirects_to": rule if state == State.REDIRECTED else None,
        "notes": notes,
    }


def count_requisites(connection: Connection, batch: int) -> list[dict[str, Any]]:
    """Each `state` and `reason` with its `count` and an `example`, the commonest first."""
    if not requisites.any_exist(connection):
        return []
    return [row._asdict() for row in connection.execute(_COUNTS, {"batch": batch})]
