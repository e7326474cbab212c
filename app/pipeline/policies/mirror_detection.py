"""Finds hosts that copy another site path for path, and says which of their URLs need no fetch."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection, Engine, text

from longline.core.outcomes import Fold, Outcome
from longline.core.urls.keys import host_id_of, url_id
from longline.core.urls.resolve import origin_of, target_of
from longline.pipeline.frontier.requeue import bring_back
from longline.state.db.engine import as_array
from longline.state.visits import Visit

# A copied page adds 1 to the host's score and a page that differs takes 3, so a host must be over three quarters
# copies to be marked. From the top, four pages that differ lift the mark.
_MARK_AT = 12
_TOP = 16
_LIFT_AT = 4
_DIFFERENT = -3
SAMPLE_ONE_IN = 20
SEE = "this host is a mirror: see "

_SUSPECTS = text("SELECT host_id FROM mirrors WHERE host_id = ANY(CAST(:hosts AS bigint[]))")
_EVIDENCE = text("SELECT origin, score, marked FROM mirrors WHERE host_id = :host FOR UPDATE")
# The original that each of these documents is, or is folded into.
_ROOTS = text("""
    SELECT url_id, coalesce(original, url_id) FROM pages
    WHERE url_id = ANY(CAST(:ids AS uuid[])) AND state IN ('stored', 'duplicate')
""")
_URLS = text("SELECT id, url FROM urls WHERE id = ANY(CAST(:ids AS uuid[]))")
# Of two hosts that copy each other only one may be the mirror, or a path could be fetched from neither.
_SAVE = text("""
    INSERT INTO mirrors VALUES (
        :host, :origin, :score, :marked AND NOT EXISTS (SELECT FROM mirrors WHERE host_id = :original AND marked))
    ON CONFLICT (host_id) DO UPDATE SET origin = excluded.origin, score = excluded.score, marked = excluded.marked
""")
_MIRRORS_OF = text("SELECT host_id FROM mirrors WHERE marked AND origin = ANY(:origins) ORDER BY 1")
_FORGET = text("DELETE FROM mirrors WHERE host_id = :host")


def twins_of(engine: Engine, visit: Visit) -> dict[str, str]:
    """For each URL of a mirror that need not be fetched, the URL of the same page on the original."""
    if not visit.host.mirror_of:
        return {}
    twins = {
        target.id: visit.host.mirror_of + target_of(target.url)
        for target in visit.targets
        if target.depth > 0 and not (target.recrawl or target.listing) and int(target.id[-8:], 16) % SAMPLE_ONE_IN
    }
    with engine.connect() as connection:
        known = _roots(connection, [url_id(twin) for twin in twins.values()])
    return {target_id: twin for target_id, twin in twins.items() if url_id(twin) in known}


def weigh_evidence(connection: Connection, visits: Mapping[int, Sequence[Outcome]], folds: Sequence[Fold]) -> list[int]:
    """Scores each host's pages against the site that it seems to copy. Returns the hosts whose mark was lifted."""
    suspects = set(connection.scalars(_SUSPECTS, {"hosts": as_array(visits)}))
    suspects |= {host_id_of(fold.id) for fold in folds if fold.id[:16] != fold.original[:16]}
    return [host for host, outcomes in visits.items() if host in suspects and _weigh(connection, host, outcomes, folds)]


def _weigh(connection: Connection, host: int, outcomes: Sequence[Outcome], folds: Collection[Fold]) -> bool:
    # Sites that share a theme share its pictures too.
    outcomes = [outcome for outcome in outcomes if not (outcome.capture and outcome.capture.media_type)]
    evidence = connection.execute(_EVIDENCE, {"host": host}).first()
    origin, score, was_marked = evidence or (_suspect(connection, host, outcomes, folds), 0, False)
    if origin is None:
        return False
    # A failure that may pass says nothing; a page that is missing or moved does.
    answered = [o.target for o in outcomes if o.requested and o.status and (o.status < 300 or o.status in (404, 410))]
    twins = {target.id: url_id(origin + target_of(target.url)) for target in answered}
    roots = _roots(connection, [*twins, *twins.values()])
    marked = was_marked
    for page, twin in twins.items():
        if twin in roots:
            score = max(0, min(_TOP, score + (1 if roots.get(page) == roots[twin] else _DIFFERENT)))
            marked = score > _LIFT_AT if marked else score >= _MARK_AT
    row = {
        "host": host,
        "origin": origin,
        "score": score,
        "marked": marked,
        "original": host_id_of(url_id(origin + "/")),
    }
    connection.execute(_SAVE if score else _FORGET, row)
    return was_marked and not marked


def is_marked(connection: Connection, host: int) -> bool:
    evidence = connection.execute(_EVIDENCE, {"host": host}).first()
    return bool(evidence and evidence.marked)


def replace_lost_pages(connection: Connection, urls: Collection[str]) -> None:
    """Has the mirrors of a site fetch their own copies of pages that it no longer has."""
    if urls:
        for host in connection.scalars(_MIRRORS_OF, {"origins": list(set(map(origin_of, urls)))}).all():
            bring_back(connection, host, "mirror", [SEE + url for url in urls])


def _suspect(connection: Connection, host: int, outcomes: Sequence[Outcome], folds: Collection[Fold]) -> str | None:
    """The origin of another host that has one of these pages under the same path."""
    abroad = {fold.id: fold.original for fold in folds if host_id_of(fold.original) != host}
    if not abroad:
        return None
    urls: dict[str | None, str] = dict(connection.execute(_URLS, {"ids": as_array(abroad.values())}).all())
    for outcome in outcomes:
        original = urls.get(abroad.get(outcome.target.id))
        if original and target_of(original) == target_of(outcome.target.url):
            return origin_of(original)
    return None


def _roots(connection: Connection, ids: Collection[str]) -> dict[str, str]:
    return dict(connection.execute(_ROOTS, {"ids": as_array(ids)}).all())
