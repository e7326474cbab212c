"""What a header row says about its columns."""

import re
from collections.abc import Sequence

_QUALIFIERS = r"(?:(?:seed|start|page|site|web|website|target|root|full|home|homepage|landing|top|source) )?"
# Words for what belongs to a page, as against the page itself.
_ATTACHMENTS = frozenset(
    "avatar banner cover favicon icon image images img logo media photo picture screenshot thumb thumbnail".split()  # noqa: SIM905
)
_URL_NAMES = tuple(  # the best first
    re.compile(pattern).fullmatch
    for pattern in (
        r"ur[li]s?",
        rf"{_QUALIFIERS}(?:ur[li]|link|perma ?link|href|loc|seed|address|addresse|adresse|page|home ?page|web ?page)s?",
        rf"{_QUALIFIERS}(?:web ?site|site|origin|domain|host)(?: ?name)?s?",
    )
)
_WEIGHT_NAMES = (  # the best first; a rank is not among them, as it runs the other way
    *("weight", "weights", "priority", "importance", "traffic", "visits", "visitors", "pageviews", "views"),
    *("sessions", "clicks", "hits", "popularity", "score"),
)


def _words(cell: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower())


def url_name_strength(cell: str) -> int:
    """How surely this heads a column of URLs: 0 if it is not a name for one."""
    name = " ".join(_words(cell)) if "." not in cell and "/" not in cell else ""
    return next((len(_URL_NAMES) - rank for rank, matches in enumerate(_URL_NAMES) if matches(name)), 0)


def names_attachment(cell: str) -> bool:
    return not _ATTACHMENTS.isdisjoint(_words(cell))


def weight_column(header: Sequence[str]) -> int | None:
    words = [_words(cell) for cell in header]
    for name in _WEIGHT_NAMES:
        if columns := [column for column, found in enumerate(words) if name in found and "rank" not in found]:
            return min(columns, key=lambda column: len(words[column]))  # "Traffic" before "Traffic cost"
    return None
