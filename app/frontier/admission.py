"""Lets links into a batch: each becomes a member, and is queued or refused."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection, text

from longline.db.engine import as_json
from longline.frontier.rules import Link, Rules, refusals
from longline.settings.model import LONGEST_URL, Settings
from longline.urls.keys import host_id_of
from longline.urls.resolve import host_of

Lane = tuple[int, str]  # a host's id and a kind of work, within one batch

# The links that tell the batch nothing new. Leaving them out first spares judging them and locking their rows.
_OLD_NEWS = text("""
    SELECT l.id FROM json_to_recordset(:links) AS l(id uuid, depth int, nofollow bool)
    JOIN members m ON m.url_id = l.id AND m.batch_id = :batch
    WHERE l.nofollow OR (m.depth <= l.depth AND m.reason IS DISTINCT FROM 'nofollow')
""")
# All writers insert in the order of the key, so they may wait for one another but never in a circle.
_ADD_URLS = text("""
    INSERT INTO urls SELECT id, url FROM json_to_recordset(:links) AS l(id uuid, url text)
    ORDER BY id ON CONFLICT DO NOTHING
""")
_ADD_HOSTS = text("""
    INSERT INTO hosts (id, name) SELECT id, name FROM json_to_recordset(:hosts) AS h(id bigint, name text)
    WHERE NOT EXISTS (SELECT FROM hosts WHERE hosts.id = h.id) ORDER BY id ON CONFLICT DO NOTHING
""")
# A better link lowers a member's depth, and lifts a refusal that rested on the worse link alone.
_LIFTED = "m.state = 'skipped' AND NOT m.reached AND (m.reason IN ('depth', 'nofollow') OR excluded.depth = 0)"
_ADD_MEMBERS = text(f"""
    INSERT INTO members AS m (url_id, batch_id, depth, parent, state, reason, detail)
    SELECT id, :batch, depth, parent, CASE WHEN reason IS NULL THEN 'queued' ELSE 'skipped' END, reason, detail
    FROM json_to_recordset(:links) AS l(id uuid, depth int, parent uuid, reason text, detail text) ORDER BY id
    ON CONFLICT (url_id, batch_id) DO UPDATE SET
        depth = excluded.depth, parent = excluded.parent,
        state = CASE WHEN {_LIFTED} THEN excluded.state ELSE m.state END,
        reason = CASE WHEN {_LIFTED} THEN excluded.reason ELSE m.reason END,
        detail = CASE WHEN {_LIFTED} THEN excluded.detail ELSE m.detail END
    WHERE excluded.reason IS DISTINCT FROM 'nofollow' AND (excluded.depth < m.depth OR m.reason = 'nofollow')
    RETURNING url_id, state, reached
""")
_QUEUE = text("""
    INSERT INTO frontier AS f (url_id, batch_id, host_id, kind, rank, hops)
    SELECT id, :batch, host, kind, rank, hops
    FROM json_to_recordset(:rows) AS r(id uuid, host bigint, kind text, rank float8, hops int)
    ON CONFLICT (url_id, batch_id) DO UPDATE SET rank = excluded.rank WHERE excluded.rank < f.rank
""")


def admit(
    connection: Connection, rules: Rules, settings: Settings, links: Collection[Link], held: Collection[Link] = ()
) -> set[Lane]:
    """Adds links with distinct ids, and returns the lanes that the caller must wake.

    `held` are the URLs of the caller's own visit. They pass unjudged, so that their rows are locked in one order
    with the rest.
    """
    by_id = {link.id: link for link in _news(connection, rules, links)}
    refused = refusals(connection, rules, settings, by_id.values())
    for link in held:
        if link.id not in by_id or link.id in refused or link.depth <= by_id[link.id].depth:
            by_id[link.id] = link
            refused.pop(link.id, None)
    if not by_id:
        return set()

    urls = [{"id": link.id, "url": link.url[: LONGEST_URL + 1]} for link in by_id.values()]
    connection.execute(_ADD_URLS, {"links": as_json(urls)})
    rows = [
        {"id": link.id, "depth": link.depth, "parent": link.parent}
        | ({"reason": refusal.reason, "detail": refusal.rule} if (refusal := refused.get(link.id)) else {})
        for link in by_id.values()
    ]
    kinds = {}
    for member in connection.execute(_ADD_MEMBERS, {"batch": rules.id, "links": as_json(rows)}):
        if member.state == "queued":
            kinds[member.url_id] = "page"
        elif member.reached and rules.max_depth is not None:
            kinds[member.url_id] = "walk"  # its links are now nearer too
    return queue(connection, rules.id, [(link, kinds[link.id]) for link in by_id.values() if link.id in kinds])


def queue(connection: Connection, batch_id: int, work: Collection[tuple[Link, str]]) -> set[Lane]:
    """Puts members, whose rows the caller has locked, into the frontier: breadth first, then in the order given."""
    if not work:
        return set()
    hosts = [host_id_of(link.id) for link, _ in work]
    add_hosts(connection, {host: link.url for host, (link, _) in zip(hosts, work, strict=True)}.items())
    rows = [
        {"id": link.id, "host": host, "kind": kind, "rank": link.depth, "hops": link.hops}
        for host, (link, kind) in zip(hosts, work, strict=True)
    ]
    connection.execute(_QUEUE, {"batch": batch_id, "rows": as_json(rows)})
    return {(host, kind) for host, (_, kind) in zip(hosts, work, strict=True)}


def add_hosts(connection: Connection, urls_by_host: Iterable[tuple[int, str]]) -> None:
    hosts = [{"id": host, "name": host_of(url)} for host, url in urls_by_host]
    connection.execute(_ADD_HOSTS, {"hosts": as_json(hosts)})


def _news(connection: Connection, rules: Rules, links: Collection[Link]) -> list[Link]:
    if not links:
        return []
    rows = [{"id": link.id, "depth": link.depth, "nofollow": link.nofollow} for link in links]
    old = set(connection.scalars(_OLD_NEWS, {"batch": rules.id, "links": as_json(rows)}))
    return [link for link in links if link.id not in old]
