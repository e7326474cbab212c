"""Removes a purge's versions and 304s, or those that ended before a time. Their records are then dead."""

from datetime import datetime

from sqlalchemy import Connection, Engine

from longline.core.urls.keys import url_id
from longline.state import bodies, versions
from longline.state.purges import Purge
from longline.state.warc.removal_turns import until_done
from longline.state.warc.warc_files import DeadRecord, mark_dead


def remove_confirmations(engine: Engine, which: Purge | datetime) -> int:
    def step(connection: Connection) -> int:
        removed = versions.remove_some_confirmations(connection, which)
        mark_dead(
            connection,
            [DeadRecord(own, row.url_id) for row in removed for own in (row.record, row.request_record) if own],
        )
        return len(removed)

    return until_done(engine, step)


def remove_versions(engine: Engine, which: Purge | datetime) -> int:
    """A response whose body other versions rely on stays until the last of them goes."""

    def step(connection: Connection) -> int:
        removed = versions.remove_some(connection, which)
        hashes = {version.content_hash for version in removed if version.content_hash}
        locked = bodies.lock_bodies(connection, hashes)
        unused = bodies.remove_unused_bodies(connection, hashes)  # only now are the awaited stores' versions seen
        dead: dict[str, DeadRecord] = {}
        for version in removed:
            page, record, content_hash = version.url_id, version.record, version.content_hash
            body = locked.get(content_hash)
            holder = url_id(body.url) if body else None
            for own in filter(None, (version.text_record, version.dom_record, version.request_record)):
                dead[own] = DeadRecord(own, page)
            if body and content_hash in unused:
                dead[body.record] = DeadRecord(body.record, url_id(body.url), page)
            elif body and body.record == record:
                bodies.leave_body(connection, content_hash, page)
                continue
            if record:
                dead.setdefault(record, DeadRecord(record, page, holder))
        mark_dead(connection, dead.values())
        return len(removed)

    return until_done(engine, step)
