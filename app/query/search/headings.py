"""Which lines of a stored text are headings."""

import re
from collections.abc import Mapping

from longline.state.warc.record_format import HEADINGS_FIELD

# A short paragraph that ends like no sentence, before a longer one.
_LIKELY = re.compile(r"\n\n([^\W_][^\n\t]{0,70}+)(?<![.,;:!。，；：！])(?=\n\n[^\n]{72})")


def headings_of(text: str, warc_fields: Mapping[str, str]) -> list[str]:
    """As its record says. The records of handlers and of earlier releases do not, and there the shape must tell."""
    if (listed := warc_fields.get(HEADINGS_FIELD)) is None:
        return _LIKELY.findall(f"\n\n{text}")
    numbers = [int(number) for number in listed.split() if number.isdecimal()]
    lines = text.split("\n", max(numbers, default=0))
    return [lines[number - 1] for number in numbers]
