"""Lets links into a batch: each becomes a member, and is queued or refused."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from msgspec import Struct
from sqlalchemy import Connection, text

from longline.core.outcomes import Merit
from longline.core.settings.model import LONGEST_URL, Settings
from longline.core.urls.domains import domain_id
from longline.core.urls.keys import host_id_of, is_padded
from longline.core.urls.refusals import Refusal
from longline.core.urls.resolve import host_of
from longline.pipeline.frontier.link_plugins import scored
from longline.pipeline.frontier.link_rules import Link, Rules, refusals
from longline.pipeline.frontier.plugin_faults import Faults, note_faults
from longline.pipeline.policies.priority import rank_of
from longline.state.db.engine import as_array, as_json
from longline.state.host_queues import Lane

_PLAIN = Merit()
_WEAK = "coalesce({}.reason IN ('nofollow', 'off_topic'), false)"
# The links that tell the batch nothing new. Leaving them out first spares judging them and locking their rows.
_OLD_NEWS = text(f"""
    SELECT l.id, m.padded AND l.padded IS NULL AND l.weak IS NULL AS respelt
    FROM json_to_recordset(:links) AS l(id uuid, depth int, weak text, padded bool)
    JOIN members m ON m.url_id = l.id AND m.batch_id = :batch
    WHERE l.weak IS NOT NULL OR (m.depth <= l.depth AND NOT {_WEAK.format("m")}) OR (m.padded AND l.padded IS NULL)
""")
# All writers insert in the order of the key, so they may wait for one another but never in a circle.
_ADD_URLS = text("""
    INSERT INTO urls SELECT id, url FROM json_to_recordset(:links) AS l(id uuid, url text)
    ORDER BY id ON CONFLICT (id) DO UPDATE SET url = excluded.url WHERE length(excluded.url) < length(urls.url)
""")
_ADD_HOSTS = text("""
    INSERT INTO hosts (id, name, domain_id)
    SELECT * FROM json_to_recordset(:hosts) AS h(id bigint, name text, domain bigint)
    ORDER BY id ON CONFLICT DO NOTHING
""")
_NEW_HOSTS = text("""
    SELECT id FROM unnest(CAST(:ids AS bigint[])) AS named(id)
    WHERE (SELECT true FROM hosts WHERE id = named.id) IS NULL
""")
# A better link lowers a member's depth, and lifts a refusal that rested on the worse link alone.
_RESPELT = "(m.padded AND NOT excluded.padded)"
_BETTER = f"(excluded.depth < m.depth OR {_WEAK.format('m')})"
_LIFTED = f"""m.state = 'skipped' AND NOT m.reached
              AND (m.reason = 'depth' OR {_WEAK.format("m")} OR excluded.depth = 0 OR {_RESPELT})"""
_ADD_MEMBERS = text(f"""
    INSERT INTO members AS m (url_id, batch_id, depth, parent, state, reason, detail, merit, padded)
    SELECT id, :batch, depth, parent, CASE WHEN reason IS NULL THEN 'queued' ELSE 'skipped' END, reason, detail,
           coalesce(merit, '{as_array(_PLAIN)}'), padded IS TRUE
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
        detail = CASE WHEN {_LIFTED} THEN excluded.detail ELSE m.detail END
    WHERE NOT {_WEAK.format("excluded")} AND ({_BETTER} OR {_RESPELT})
    RETURNING url_id, state, reached
""")
_QUEUE = text(f"""
    INSERT INTO frontier AS f (url_id, batch_id, host_id, kind, depth, merit, rank, hops)
    SELECT r.id, b.id, host, kind, m.depth, m.merit, {rank_of("m")}, hops
    FROM ROWS FROM (json_to_recordset(:rows) AS (id uuid, host bigint, kind text, hops int))
         WITH ORDINALITY AS r(id, host, kind, hops, place)
    JOIN batches b ON b.id = :batch,
    LATERAL (SELECT depth, merit FROM members WHERE url_id = r.id AND batch_id = :batch OFFSET 0) m ORDER BY place
    ON CONFLICT (url_id, batch_id) DO UPDATE SET depth = excluded.depth, merit = excluded.merit, rank = excluded.rank
    WHERE excluded.rank < f.rank
""")


class _Way(Struct, omit_defaults=True, gc=False):
    """PostgreSQL is slow to read JSON, so what is usual is left out."""

    id: str
    depth: int
    weak: str | None = None
    padded: bool = False


class _Member(Struct, omit_defaults=True, gc=False):
    id: str
    depth: int
    parent: str | None = None
    merit: Merit | None = None
    padded: bool = False
    reason: str | None = None
    detail: str | None = None


@dataclass(frozen=True, slots=True)
class Admitted:
    lanes: set[Lane]  # which the caller must wake
    queued: list[Link]


def admit(
    connection: Connection, rules: Rules, settings: Settings, links: Collection[Link], held: Collection[Link] = ()
) -> Admitted:
    """Adds links with distinct ids.

    `held` are the URLs of the caller's own visit. They pass unjudged, so that their rows are locked in one order
    with the rest.
    """
    old = _old_news(connection, rules, links)
    by_id = {link.id: link for link in links if old.get(link.id, True)}
    faults: Faults = {}
    refused = refusals(connection, rules, settings, by_id.values(), faults)
    if settings.scorer:
        accepted = [link for key, link in by_id.items() if key not in refused]
        by_id |= scored(connection, rules.name, settings, accepted, faults)
    for link in held:
        if link.id not in by_id or link.id in refused or link.depth <= by_id[link.id].depth:
            by_id[link.id] = link
            refused.pop(link.id, None)
    if not by_id:
        return Admitted(set(), [])

    urls = [{"id": link.id, "url": link.url[: LONGEST_URL + 1]} for link in by_id.values()]
    connection.execute(_ADD_URLS, {"links": as_json(urls)})
    rows = [_member(link, refused.get(link.id)) for link in by_id.values()]
    kinds = {}
    for member in connection.execute(_ADD_MEMBERS, {"batch": rules.id, "links": as_json(rows)}):
        if member.state == "queued":
            kinds[member.url_id] = "page"
        elif member.reached and member.state == "failed" and old.get(member.url_id):
            kinds[member.url_id] = "recrawl"  # the plainer spelling may fare better
        elif member.reached and rules.max_depth is not None:
            kinds[member.url_id] = "walk"  # its links are now nearer too
    note_faults(connection, rules.id, faults)
    work = [(link, kinds[link.id]) for link in by_id.values() if link.id in kinds]
    return Admitted(queue(connection, rules.id, work), [link for link, kind in work if kind == "page"])


def _member(link: Link, refusal: Refusal | None) -> _Member:
    reason, detail = (refusal.reason, refusal.rule) if refusal else (None, None)
    merit = None if link.merit == _PLAIN else link.merit
    return _Member(link.id, link.depth, link.parent, merit, is_padded(link.url), reason, detail)


def queue(connection: Connection, batch_id: int, work: Collection[tuple[Link, str]]) -> set[Lane]:
    """Puts members, whose rows the caller has locked, into the frontier. Those of equal rank keep the order given."""
    if not work:
        return set()
    hosts = [host_id_of(link.id) for link, _ in work]
    add_hosts(connection, {host: link.url for host, (link, _) in zip(hosts, work, strict=True)}.items())
    rows = [
        {"id": link.id, "host": host, "kind": kind, "hops": link.hops}
        for host, (link, kind) in zip(hosts, work, strict=True)
    ]
    connection.execute(_QUEUE, {"batch": batch_id, "rows": as_json(rows)})
    return {(host, kind) for host, (_, kind) in zip(hosts, work, strict=True)}


def add_hosts(connection: Connection, urls_by_host: Iterable[tuple[int, str]]) -> None:
    urls = dict(urls_by_host)
    names = ((host, host_of(urls[host])) for host in connection.scalars(_NEW_HOSTS, {"ids": as_array(urls)}))
    if hosts := [{"id": host, "name": name, "domain": domain_id(name)} for host, name in names]:
        connection.execute(_ADD_HOSTS, {"hosts": as_json(hosts)})


def _old_news(connection: Connection, rules: Rules, links: Collection[Link]) -> dict[str, bool]:
    """For each link that is no shorter a way to its URL, whether it is at least a plainer spelling."""
    if not links:
        return {}
    rows = [_Way(link.id, link.depth, link.weak, is_padded(link.url)) for link in links]
    return dict(connection.execute(_OLD_NEWS, {"batch": rules.id, "links": as_json(rows)}).all())
