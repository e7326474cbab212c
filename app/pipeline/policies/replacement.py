"""Whether what a visit found replaces the stored document."""

import re

from longline.core.http.media_types import GENERIC_TYPES
from longline.core.parse_results import Extracted, PageResult
from longline.core.reasons import Reason
from longline.core.states import DOCUMENT_STATES, State
from longline.core.stored_values import KeptCopy, StoredPage
from longline.net.response import BROKE_OFF

_says_outage = re.compile(
    r"(?:50[0234]\W*)?(?:service (?:temporarily )?unavailable|bad gateway|internal server error|database error"
    r"|(?:site )?(?:down for|under) maintenance|maintenance mode)\W*",
    re.IGNORECASE,
).fullmatch


def kept_copy(new: PageResult, old: StoredPage) -> KeptCopy | None:
    """A failure that may pass, a first 404 or a body that broke off never replaces a document.

    Nor does a file whose handler is switched off, or what a batch gets that lacks the headers with which it was stored.
    """
    previous = new.target.previous
    if old.state in DOCUMENT_STATES and new.state is not State.STORED and previous and previous.lacks_headers:
        return KeptCopy(
            old.id, old.misses, f"the last visit failed ({new.reason}), but lacked its batch's host_headers"
        )
    if old.state not in DOCUMENT_STATES or new.status == 410 or (new.status == 404 and old.misses):
        return None
    if new.state is State.FAILED or new.reason is Reason.EMPTY or _lacks_its_handler(new, old):
        trouble = f"{new.reason}: {new.detail}"
    elif new.extracted and new.archived and new.archived.capture.cut in BROKE_OFF:
        trouble = "the body broke off"
    elif new.extracted and _is_other_text(new.extracted, old) and _says_outage(new.extracted.title or ""):
        trouble = f"its title was {new.extracted.title!r}"
    else:
        return None
    misses = old.misses + (new.status == 404)
    return KeptCopy(old.id, misses, f"the last visit failed ({trouble})", new.handler_fault)


def is_same_document(new: PageResult, old: StoredPage) -> bool:
    if new.state is not State.STORED or new.extracted is None or old.state not in DOCUMENT_STATES:
        return False
    if new.extracted.recipe != old.recipe:  # it must be folded anew
        return False
    signature = new.extracted.signature
    if signature.content_hash == old.content_hash:
        return True
    return old.has_sketch and (new.extracted.text_hash, signature.canonical) == (old.text_hash, old.canonical)


def is_unchanged(new: PageResult, old: StoredPage) -> bool:
    return new.extracted is not None and not _is_other_text(new.extracted, old)


def is_gone(new: PageResult, old: StoredPage | None) -> bool:
    return new.status == 410 or (new.status == 404 and old is not None and old.state in (*DOCUMENT_STATES, State.GONE))


def _is_other_text(new: Extracted, old: StoredPage) -> bool:
    return new.text_hash != old.text_hash and new.signature.content_hash != old.content_hash


def _lacks_its_handler(new: PageResult, old: StoredPage) -> bool:
    return bool(new.reason is Reason.NOT_HTML and old.media_type and new.detail in (old.media_type, *GENERIC_TYPES))
