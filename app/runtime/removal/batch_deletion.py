"""Deletes a batch, with the pages that no other batch holds. It bars no URL, and may be repeated if it is stopped."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

from sqlalchemy import Engine, text

from longline.core.settings.batch_settings import for_batch
from longline.core.settings.model import Settings
from longline.pipeline.frontier import batch_removal
from longline.runtime.removal.erasure import WAVE, erase, in_chunks, resume_purges
from longline.runtime.removal.purge import forecast
from longline.runtime.removal.requisite_removal import forecast_unneeded
from longline.state import publications, requisite_uses
from longline.state.batches import read_rules
from longline.state.db.engine import stream, transact
from longline.state.purges import Purge

_OTHERS = "o.url_id = m.url_id AND o.batch_id <> :batch AND o.reached"
# A page that was purged stays barred.
_OWN = text(f"""
    SELECT url_id FROM members m WHERE batch_id + 0 = :batch
      AND (SELECT reason IS DISTINCT FROM 'purged' FROM pages WHERE url_id = m.url_id)
      AND (reached OR reason IN ('include', 'exclude')) AND NOT EXISTS (SELECT FROM members o WHERE {_OTHERS})
    ORDER BY url_id
""")
# A page that stays keeps its requisites only if another batch archives it.
_OWN_USERS = f"""
    SELECT url_id FROM members m WHERE batch_id + 0 = :batch AND NOT EXISTS (
        SELECT FROM members o JOIN batches b ON b.id = o.batch_id WHERE {_OTHERS}
          AND coalesce(CAST(b.settings -> 'archive' AS bool), :by_default))
      AND (:archives OR NOT EXISTS (SELECT FROM members o WHERE {_OTHERS}))
    UNION ALL SELECT {requisite_uses.batch_as_user_sql(":batch")}
"""
_SHARED = text(f"""
    SELECT b.name, count(*) FROM members m JOIN members o ON {_OTHERS} JOIN batches b ON b.id = o.batch_id
    WHERE m.batch_id + 0 = :batch AND m.reached AND b.expires_at IS NULL GROUP BY b.id ORDER BY b.id
""")


@dataclass(frozen=True, kw_only=True)
class DeleteReport:
    pages: int  # that were erased
    versions: int
    bytes_freed: int
    kept_for: dict[str, int]  # by name, the other batches that hold some of its pages, and how many
    requisites: int = 0
    tables: list[str] = field(default_factory=list)  # where tables were published, which may still hold the pages


def delete_batch(engine: Engine, settings: Settings, batch: int, *, dry_run: bool) -> DeleteReport:
    def waves() -> Iterator[Sequence[Purge]]:
        ids = (row.url_id for row in stream(engine, _OWN, {"batch": batch}))
        while wave := list(islice(ids, WAVE)):
            yield in_chunks(wave, bars=False)

    with engine.connect() as connection:
        shared: dict[str, int] = dict(connection.execute(_SHARED, {"batch": batch}).all())
        archives = for_batch(settings, read_rules(connection, batch).settings).archive
        tables = publications.destinations(connection)
    users = {"batch": batch, "archives": archives, "by_default": settings.archive}
    if dry_run:
        erased = forecast(engine, waves, with_requisites=False)
        with engine.connect() as connection:
            gone = forecast_unneeded(connection, f"u.user_id IN ({_OWN_USERS})", users, "false")
        erased = replace(erased, versions=erased.versions + gone.versions, requisites=gone.requisites)
    else:
        while not transact(engine, partial(batch_removal.halt, batch=batch)):
            time.sleep(0.2)
        resume_purges(engine, settings)
        transact(engine, partial(batch_removal.remove_requisites, batch=batch))
        transact(engine, lambda db: requisite_uses.drop_of(db, _OWN_USERS, users))
        erased = erase(engine, settings, waves())
        batch_removal.drop(engine, batch)
    return DeleteReport(
        pages=erased.urls,
        versions=erased.versions,
        bytes_freed=erased.bytes_freed,
        kept_for=shared,
        requisites=erased.requisites,
        tables=tables if erased.urls or erased.requisites else [],
    )
