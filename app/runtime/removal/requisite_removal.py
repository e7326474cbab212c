"""Erases the requisites that nothing needs any more, and tells beforehand which those will be."""

from collections.abc import Mapping
from datetime import datetime
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection, Engine, text

from longline.core.settings.model import Settings
from longline.runtime.removal.body_successors import move_shared_bodies
from longline.runtime.removal.version_removal import remove_confirmations, remove_versions
from longline.state import purges, requisite_uses, requisites
from longline.state.purges import Purge
from longline.state.requisite_uses import is_needed, needed_by
from longline.state.warc import warc_files
from longline.state.warc.removal_turns import in_turn


class Erased(NamedTuple):
    requisites: int = 0
    versions: int = 0

    def plus(self, other: "Erased") -> "Erased":
        return Erased(self.requisites + other.requisites, self.versions + other.versions)


def withdraw_requisites(purge: Purge, connection: Connection) -> int:
    """Takes a purge's requisites out of the corpus, and ends the uses that it and its pages made of others."""
    requisite_uses.drop_purged(connection, purge, purges.IS_UNFINISHED)
    return requisites.mark_purged(connection, purge, purges.IS_UNFINISHED)


def erase_unneeded(engine: Engine, settings: Settings, cutoff: datetime | None = None) -> Erased:
    """Those whose users are erased. With retention's `cutoff`, also those unused since; their bytes may wait.

    Each round is a purge that bars nothing, so any later run finishes one that was interrupted.
    """
    erased = Erased()
    while (begun := in_turn(engine, partial(_begin, cutoff))) is not None:
        for purge in begun:
            count = in_turn(engine, partial(withdraw_requisites, purge))
            remove_confirmations(engine, purge)
            erased = erased.plus(Erased(count, remove_versions(engine, purge)))
            if cutoff is None:
                move_shared_bodies(engine, settings, purge)
            in_turn(engine, partial(_finish, purge, cutoff is None))
    return erased


def _begin(cutoff: datetime | None, connection: Connection) -> list[Purge] | None:
    if (ids := requisite_uses.take_expired(connection, cutoff)) is None:
        return None
    begun = [Purge.of_urls(ids, bars=False)] if ids else []
    for purge in begun:
        purges.begin(connection, purge)
    return begun


def _finish(purge: Purge, urgent: bool, connection: Connection) -> None:
    if urgent:
        warc_files.hurry_rewrites_of(connection, purge)
    requisites.forget_unused(connection, purges.finish(connection, purge))


def forecast_unneeded(connection: Connection, lost_use: str, parameters: Mapping[str, object], named: str) -> Erased:
    """What would go with the uses, as `u`, for which `lost_use` holds, and the `named` rows of `requisites`."""
    lost = f"SELECT u.requisite_id FROM requisite_uses u WHERE {lost_use}"
    counts = text(f"""
        WITH touched AS ({lost} UNION ({needed_by(lost)})), doomed AS (
            SELECT requisite_id AS id FROM touched t
            WHERE NOT {is_needed("t.requisite_id", f"({lost_use}) IS NOT TRUE")}
            UNION SELECT url_id FROM requisites WHERE {named}
        )
        SELECT count(DISTINCT url_id), count(*) FROM doomed JOIN versions ON url_id = id
    """)
    return Erased(*connection.execute(counts, parameters).one())
