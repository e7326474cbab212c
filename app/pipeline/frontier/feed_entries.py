"""Takes the entries of a sitemap or a feed into a batch: queues the new, and makes the changed due."""

from sqlalchemy import Connection, text

from longline.core.outcomes import Listed, Merit, Outcome, Target
from longline.core.settings.model import Settings
from longline.core.urls.keys import url_id
from longline.pipeline.frontier.admission import admit
from longline.pipeline.frontier.link_rules import Rules
from longline.pipeline.frontier.outlinks import follow
from longline.pipeline.frontier.trust_budgets import count_visit
from longline.pipeline.policies.freshness.schedule import rule_of
from longline.pipeline.policies.priority import RETRY_POINTS, rank_of, seed_weight
from longline.state.db.engine import as_array, as_json
from longline.state.host_queues import Lane

_ADD_URL = text("INSERT INTO urls VALUES (:id, :url) ON CONFLICT DO NOTHING")
_WEIGHT = text("SELECT weight FROM seeds WHERE batch_id = :batch AND key = :id")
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
_HURRY = text(f"""
    UPDATE frontier f SET (merit, rank) = (
        SELECT n.merit, {rank_of("n")} + {RETRY_POINTS} * f.tries
        FROM (SELECT f.depth, f.merit[1:5] || CAST(1 AS real) AS merit) n, batches b WHERE b.id = :batch)
    WHERE url_id = ANY(CAST(:ids AS uuid[])) AND batch_id = :batch AND kind = 'page' AND merit[6] = 0
    RETURNING host_id, kind
""")


def take_entries(
    connection: Connection,
    rules: Rules,
    settings: Settings,
    source: Target,
    links: dict[str, str],
    listed: Listed,
    fresh: bool,
) -> set[Lane]:
    """Returns the lanes that the caller must wake. With `fresh`, the new entries jump the queue."""
    if not links:
        return set()
    key = {"batch": rules.id, "id": url_id(source.url), "url": source.url}
    connection.execute(_ADD_URL, key)
    merit = Merit(weight=seed_weight(connection.scalar(_WEIGHT, key)))
    page = Outcome(
        Target(url_id(source.url), source.url, source.depth, merit=merit, topic=rules.topic), "known", links=links
    )
    lanes = admit(connection, rules, settings, follow([page], {}, settings, fresh).links).lanes
    hints = [
        {"id": entry, "modified": listed.modified.get(entry), "period": listed.periods.get(entry)}
        for entry in sorted(listed.modified.keys() | listed.periods.keys())
    ]
    if hints:
        recrawls = rule_of(rules.recrawl).kind != "never"
        connection.execute(_HINT, {"batch": rules.id, "entries": as_json(hints), "recrawls": recrawls})
    if fresh and listed.kind == "feed":
        lanes |= {
            (host, kind) for host, kind in connection.execute(_HURRY, {"batch": rules.id, "ids": as_array(links)})
        }
    if rules.scope == "any":
        count_visit(connection, rules.id, [page], 0)
    return lanes
