"""Reads one stored version again, as the parse stage would read its response today."""

from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from longline.content.fingerprints.hashes import exact_band
from longline.core.errors import LonglineError
from longline.core.fetch_results import Capture
from longline.core.http.headers import parse_head
from longline.core.parse_results import Archived, Extracted, PageResult, WarcRecord
from longline.core.reasons import Reason
from longline.core.settings.model import Settings
from longline.core.states import Rendering, State
from longline.core.visit import VisitUrl
from longline.pipeline.parse.body_reader import BodyReader
from longline.pipeline.parse.page_parser import with_reading
from longline.plugins.active import readers_stamp, wanted_by
from longline.state.current_versions import StoredVersion
from longline.state.warc.record_format import Body, block_of, decoded_response, open_record, split_response
from longline.state.warc.record_reader import Damaged, read_block, read_record


class NotReread(LonglineError):
    """The version stays as it is. The message says why."""


class Rereading(NamedTuple):
    old: StoredVersion
    page: PageResult
    extracted: Extracted
    body: Body  # the version's own record, as one that holds a body
    same_text: bool


def reread_version(old: StoredVersion, reader: BodyReader, settings: Settings) -> Rereading:
    """Raises LonglineError if its bytes cannot be had, or now give no text. A new reading never loses a document."""
    storage, target = settings.storage, VisitUrl(old.id, old.url, 0)
    warc_fields, own = open_record(read_record(storage, old.places["own"]))
    head = split_response(own)[0]
    # A revisit record has only its own headers, and the body that it stands for may have come in another coding.
    block = own if warc_fields["WARC-Type"] == "response" else read_block(storage, old.places["body"])
    headers, body = parse_head(head)[1], decoded_response(block, old.size or settings.max_page_bytes)[1]
    # A version that its handler failed on keeps no type.
    media_type = wanted_by(settings).type_of(old.url, headers, body) if old.reason == Reason.HANDLER else old.media_type
    capture = Capture(head, b"", "", old.fetched_at, 0, warc_fields.get("WARC-Truncated"), (), media_type)
    dom = read_block(storage, old.places["dom"]).decode() if "dom" in old.places else None
    reading = reader.read_stored(target, capture, headers, body, dom)

    bare = PageResult(target=target, state=State.STORED, status=old.status, read_by=readers_stamp(settings))
    page = with_reading(replace(bare, archived=Archived(capture, WarcRecord(old.record, b""))), reading, settings)
    if page.extracted is None:
        raise NotReread(": ".join(filter(None, (page.reason, page.detail))))
    new = page.extracted
    if old.signature:  # the hash of a page that was rendered, or failed to be, is not that of its body
        content_hash, similar = old.signature.content_hash, new.signature
        if old.rendering == Rendering.FAILED and content_hash != similar.content_hash:  # a shell says nothing
            page, similar = replace(page, state=State.STORED, reason=None, detail=None), old.signature
        own_bands = [exact_band(content_hash), *similar.bands[1:]]
        new = replace(new, signature=replace(similar, content_hash=content_hash, bands=own_bands))
    if dom is not None:
        new = replace(new, size=len(body), charset=old.charset or new.charset)
    holder = Body(old.record, old.fetched_at, old.url, warc_fields.get("WARC-Payload-Digest", ""))
    return Rereading(old, page, new, holder, _stored_text(old, settings) == block_of(new.text_record.data))


def _stored_text(old: StoredVersion, settings: Settings) -> bytes | None:
    """None if it has none, or that is damaged: the new reading then replaces it."""
    with suppress(Damaged):
        return read_block(settings.storage, old.places["text"]) if "text" in old.places else None
    return None
