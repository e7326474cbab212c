"""Whether a response holds the body that a `content_hash` stands for."""

from sqlalchemy import text

from longline.content.fingerprints.hashes import rendered_hash, shell_hash
from longline.core.settings.storage_location import StorageLocation
from longline.query.verify.faults import FaultLog
from longline.query.verify.record_check import UnpackedRecord, content_hash_of
from longline.state.bodies import has_body
from longline.state.warc.record_reader import LOST, Absent, Damaged, Location, location_sql, read_block

# All the versions of one hash have the same DOM, or are of the same URL.
_A_VERSION = text(f"""
    SELECT url_id, rendering, {location_sql("v.dom_record")} AS dom_at FROM versions v
    WHERE {has_body("v", ":hash")} ORDER BY EXISTS (SELECT FROM records WHERE id = v.dom_record) DESC LIMIT 1
""")


def has_other_body(
    log: FaultLog, storage: StorageLocation, response: UnpackedRecord, size: int, expected: bytes
) -> bool:
    """The hash of a rendered page also covers its DOM, and that of a shell which failed to render its URL's id.

    Where the DOM cannot be read, nothing speaks against the body: the DOM's own file gets the finding.
    """
    body_hash = content_hash_of(response, size)
    if body_hash == expected:
        return False
    found = log.rows(_A_VERSION, hash=expected)
    if not found:  # the last has just been removed
        return False
    [version] = found
    if version.rendering == "failed":
        return shell_hash(body_hash, version.url_id) != expected
    if version.rendering != "rendered":
        return True
    try:
        dom = read_block(storage, Location(*version.dom_at) if version.dom_at else LOST)
    except (Absent, Damaged):
        return False
    return rendered_hash(body_hash, dom) != expected
