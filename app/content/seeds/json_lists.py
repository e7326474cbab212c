"""Taking the URLs from JSON and JSON Lines: Longline's own exports, and what browsers and tab managers save."""

import json
import re
from collections.abc import Iterable, Iterator

from longline.content.seeds.cells import has_scheme, looks_like_url
from longline.content.seeds.header_row import url_name_strength
from longline.content.seeds.seed_line import SeedLine, bad_line, seed_line

is_json = re.compile(r'\{\s*["}]|\[\s*(?:\{\s*["}]|"|\[\s*["{])').match


def is_json_lines(first_line: str) -> bool:
    """A file of one long line may as well be read whole."""
    return first_line.startswith("{") and first_line.rstrip().endswith("}") and "jsonfeed.org" not in first_line[:200]


def json_lines_seeds(lines: Iterable[tuple[int, str]]) -> Iterator[SeedLine]:
    for number, line in lines:
        if text := line.strip(" \t\ufeff\x1a"):
            yield from json_seeds(text, number)


def json_seeds(text: str, line_number: int | None = None) -> Iterator[SeedLine]:
    """Within a whole file, the URLs are numbered as if each were a line."""
    try:
        urls = list(_urls_in(json.loads(text, strict=False), listed=True))
    except (ValueError, RecursionError) as error:
        number = line_number or getattr(error, "lineno", 1)
        yield bad_line(number, text, f"not valid JSON ({getattr(error, 'msg', 'too deep or too long')})")
        return
    yield from (seed_line(line_number or number, url, url) for number, url in enumerate(urls, 1))
    if not urls:
        yield bad_line(line_number or 1, text, 'JSON without a URL under a name such as "url"')


def _urls_in(value: object, *, listed: bool) -> Iterator[str]:
    """A record gives one URL, and what else it holds is only about that. `listed` says that bare strings are seeds."""
    if isinstance(value, list):
        for item in value:
            yield from _urls_in(item, listed=listed)
    elif isinstance(value, dict):
        named = [(url_name_strength(key), one) for key, one in value.items() if isinstance(one, str)]
        strength, url = max((pair for pair in named if _is_url(pair[1])), key=lambda pair: pair[0], default=(0, ""))
        if strength:
            yield url
        for key, inner in value.items():
            if isinstance(inner, list | dict) and (not strength or key in ("children", "items")):
                yield from _urls_in(inner, listed=url_name_strength(key) > 0)
    elif listed and isinstance(value, str):
        yield value


def _is_url(text: str) -> bool:
    return bool(has_scheme(text) or looks_like_url(text[:2000]))
