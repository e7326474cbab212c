"""Taking the URLs from lines that also hold a title, as tab managers, notes and Markdown have them."""

import re
from collections.abc import Sequence

from longline.content.seeds.cells import has_scheme, is_filler, looks_like_url, unpad

_URL = r"""https?://(?:[^\s<>"“”`()\[\]]|\([^\s<>"()]*+\)|\[[^\s<>"\[\]]*+\])++"""
_LINK_TARGET = re.compile(rf"\]\(\s*+<?({_URL})", re.IGNORECASE)
_AFTER_TITLE = re.compile(rf"""(?<![^\s(\[<"“'：])({_URL})""", re.IGNORECASE)
_AFTER_PICTURE = re.compile(r"!\[[^\[\]]*+\]\([^\s()]*+")
_LEADING = re.compile(r"(https?://\S++)\s++(.+)", re.IGNORECASE).fullmatch
_begins_title = re.compile(r"""[|:>=–—•·»-]+(?:\s|\Z)|[|(\["“]""").match
_ends_in_file = re.compile(
    r"\.(?:[sx]?html?|php|aspx?|jsp|pdf|docx?|xlsx?|pptx?|txt|md|xml|jpe?g|png)\Z", re.IGNORECASE
).search


def titled_urls(text: str, has_titles: bool) -> list[str]:
    """Nothing if the line is no URL with a title. `has_titles` says that most lines of its file are."""
    if "](" in text and not has_scheme(text):
        return _LINK_TARGET.findall(_AFTER_PICTURE.sub("", text))
    if found := _LEADING(text):
        url, rest = found.groups()
        is_whole = url.endswith(("/", ",", ";", "|")) or url.count("/") < 3 or _ends_in_file(url)
        is_whole = is_whole or (url.rpartition("/")[2].islower() and rest[0].isupper())  # /about About us
        is_path = _ends_in_file(rest) and not (has_titles and rest[0].isupper())  # /annual report.pdf
        return [url.rstrip(",;|")] if _begins_title(rest) or ((is_whole or has_titles) and not is_path) else []
    if has_scheme(text) or looks_like_url(text.split(maxsplit=1)[0] if "/" in text.partition(" ")[0] else ""):
        return []
    return [url.rstrip(",;|.'") for url in _AFTER_TITLE.findall(text)]


def has_titles(lines: Sequence[str]) -> bool:
    """Whether most lines hold words and a URL that stands apart from them. No table is needed to find that."""
    with_url = [unpad(line) for line in lines if "://" in line and not is_filler(line)]
    titled = [line for line in with_url if _is_titled(line)]
    is_marked = any(" | " in line or "](" in line for line in titled)
    return len(titled) * 2 > len(with_url) and (len(titled) > 1 or is_marked)


def titles_stand_above(lines: Sequence[str]) -> bool:
    """Whether each URL has its title on the line before. Then "Node.js" there is no host name."""
    filled = [unpad(line) for line in lines if not is_filler(line)]
    titles, urls = filled[0::2], filled[1::2]
    in_turn = len(urls) > 2 and all(map(has_scheme, urls)) and not any(map(has_scheme, titles))
    return in_turn and sum(not looks_like_url(title) for title in titles) * 2 > len(titles)


def _is_titled(line: str) -> bool:
    if "\t" in line or line.startswith(('"', "|")):
        return False
    if leading := _LEADING(line):
        return bool(_begins_title(leading[2])) or not re.search("[,;|]", leading[1][:-1])
    urls = titled_urls(line, True)
    return len(urls) == 1 and ("](" in line or not re.search("[,;|]", urls[0]))
