"""Gives a revisit record the payload that it stands for, from the files that are imported or from the corpus."""

from sqlalchemy import Engine

from longline.content.archives.digests import Digest
from longline.content.archives.entry import Entry, end_of
from longline.core.errors import LonglineError
from longline.core.requisites import requisite_id
from longline.core.settings.storage_location import StorageLocation
from longline.core.urls.keys import url_id
from longline.pipeline.importing.archived_http import read_head
from longline.state import timelines
from longline.state.import_spool import Spool
from longline.state.warc.record_format import split_response, with_framing_of
from longline.state.warc.record_reader import read_opened

_NO_PAYLOAD = {str(Digest.of(b"", algorithm)) for algorithm in ("sha1", "sha256")}


def whole_response(
    revisit: Entry, spool: Spool, engine: Engine, storage: StorageLocation, *, last: bool
) -> tuple[bytes, str | None] | None:
    """The block that it would have as a response, and why that is cut. None if there is no original."""
    own = spool.block_of(revisit).strip()
    head = read_head(own + b"\r\n\r\n") if own else None
    if head and revisit.digest in _NO_PAYLOAD:
        return head.raw, None
    if original := spool.original_of(revisit):
        found: tuple[bytes, str | None] | None = spool.block_of(original), original.cut
    else:
        found = _stored(revisit, engine, storage)
    if found is None:  # a redirect or an error says all that matters in its head
        return (head.raw, "length") if last and head and head.status >= 300 else None
    their_head, payload = split_response(found[0])
    return (with_framing_of(head.raw, their_head) if head else their_head) + payload, found[1]


def _stored(revisit: Entry, engine: Engine, storage: StorageLocation) -> tuple[bytes, str | None] | None:
    named, tried = revisit.refers_to, None
    ids = [id_of(named.url or revisit.url) for id_of in (url_id, requisite_id)]
    span = (named.at, end_of(named.at)) if named.at else None
    while True:
        with engine.connect() as connection:
            place = timelines.find_payload(connection, revisit.digest, ids, span)
        if place is None or place == tried:
            return None
        try:
            fields, block = read_opened(storage, place)
            return block, fields.get("WARC-Truncated")
        except LonglineError:  # retention or a purge may have moved it
            tried = place
