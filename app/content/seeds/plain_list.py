"""Taking the URLs from a plain list, in which a comma or a semicolon may be part of a URL."""

import re
from collections.abc import Iterator

from longline.content.seeds.cells import has_scheme, is_filler, is_only_a_host, looks_like_url, unpad, unwrap
from longline.content.seeds.header_row import url_name_strength
from longline.content.seeds.seed_line import SeedLine, seed_line
from longline.content.seeds.titled_list import titled_urls

_only_a_url = re.compile(r"(?:https?://)?\w[\w-]*+\.[\w.:-]++(?:/[^\s:]*+(?<![,;|]))?").fullmatch
_BULLET = re.compile(r"(?:[-*•]|\d+[.)])\s+")
_COMMENT = re.compile(r"\s#")
_SPACED = re.compile(r"[,;|]?\s[\s,;|]*")
_SPACED_OR_BEFORE_SCHEME = re.compile(rf"{_SPACED.pattern}|[,;|]+(?=https?://)")
_ANY_SEPARATOR = re.compile(r"[\s,;|]+")


def list_seeds(lines: Iterator[tuple[int, str]], header_number: int, has_titles: bool) -> Iterator[SeedLine]:
    for number, line in lines:
        if _only_a_url(line):
            yield seed_line(number, line, line)
        elif not is_filler(line) and not is_list_header(line):
            for url in _urls_in(line, has_titles):
                if number > header_number or "://" in url or looks_like_url(url):  # above a header, text is a title
                    yield seed_line(number, line, url)


def is_list_header(line: str) -> bool:
    return len(line) < 40 and not is_filler(line) and url_name_strength(line) > 0


def _urls_in(line: str, has_titles: bool) -> list[str]:
    whole = unpad(line)
    if bullet := _BULLET.match(whole):
        whole = whole[bullet.end() :]
    text = _COMMENT.split(whole, maxsplit=1)[0].strip(",;| \t")
    if (inner := unwrap(text)) != text and text[0] not in inner.replace('""', ""):
        return [inner.replace('""', '"')]
    between = _SPACED if "?" in text else _SPACED_OR_BEFORE_SCHEME  # a query may well hold a list of URLs
    parts = [unwrap(part) for part in between.split(text)]
    is_url = has_scheme if has_titles else looks_like_url  # among titles, "Amazon.com" is one more
    if len(parts) > 1 and is_url(parts[0]) and all(map(has_scheme, parts[1:])):
        return parts
    # In "Issue #12 - URL", the # begins no comment.
    if titled := titled_urls(text if looks_like_url(parts[0]) else whole, has_titles):
        return titled
    first, *others = (unwrap(part) for part in _ANY_SEPARATOR.split(text))
    if others and (is_only_a_host(first) or (looks_like_url(first) and text.startswith((f'"{first}"', f"{first}\t")))):
        if all(map(looks_like_url, others)):
            return [first, *others]
        if has_scheme(first) or text[len(first)] != " ":  # but "Amazon.com and its rivals" is a sentence
            return [first, *filter(has_scheme, others)]
    return [text.partition("\t")[0]]
