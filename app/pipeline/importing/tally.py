"""What can become of an archive's record. Each has exactly one of these outcomes, or is damaged."""

from collections import Counter
from enum import StrEnum

from longline.core.described_enum import DescribedEnum


class Taken(StrEnum):
    """The values are fields of the report."""

    PRESENT = "present"
    OLDER = "older"
    CONFIRMATION = "confirmations"
    HELD = "held_back"
    FILE = "files"
    KNOWN = "known"
    AUXILIARY = "auxiliary"


class LeftOut(DescribedEnum):
    NOT_HTTP = "not_http", "its URI is not http or https"
    BAD_URL = "bad_url", "its URI is malformed, or longer than max_url_length"
    NOT_GET = "not_get", "it answers a request other than GET"
    PARTIAL = "partial", "it is only a part: a 206, a later segment, or a file that was cut"
    TOO_LARGE = "too_large", "a file of more than max_requisite_bytes"
    FUTURE = "future", "its date lies in the future"
    NO_ORIGINAL = "no_original", "a revisit whose original is neither in the files nor in the corpus"
    NOTHING_TO_CONFIRM = "nothing_to_confirm", "a 304 for a version that the corpus does not have"
    NOINDEX = "noindex", "the page asks not to be indexed, and only that is noted"
    PURGED = "purged", "its URL was erased on request"


Tally = Counter[Taken | LeftOut]
