"""Seeds that are given one by one, as arguments."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from numbers import Real

from longline.content.seeds.seed_line import SeedLine, bad_line, seed_line
from longline.core.errors import UsageError
from longline.core.urls.resolve import BadUrl, host_of, origin_of, resolve_seed


def given_seeds(urls: Iterable[object] | str) -> Iterator[SeedLine]:
    """Blank entries are passed over, so that the lines of an open file can be given as they are."""
    if isinstance(urls, str | bytes):
        urls = [urls]
    if not isinstance(urls, Iterable):
        raise UsageError(f"the seeds must be a URL or an iterable of URLs, not {type(urls).__name__}")
    for number, entry in enumerate(urls.items() if isinstance(urls, Mapping) else urls, 1):
        url, weight = entry if isinstance(entry, tuple | list) and len(entry) == 2 else (entry, None)
        if isinstance(entry, SeedLine):
            yield entry
        elif weight is not None and not (isinstance(weight, Real | Decimal) and 0 <= float(weight) < math.inf):
            yield bad_line(number, str(url), f"a weight must be a number from 0 up, not {weight!r}")
        elif not isinstance(url, str):
            yield bad_line(number, repr(url), f"a URL must be text, not {type(url).__name__}")
        elif written := url.strip():
            yield seed_line(number, written, written, None if weight is None else float(weight))


def given_host(typed: str) -> str:
    """The host of a name or a URL."""
    return host_of(_host_as_url(typed))


def whole_host(typed: str) -> str:
    """The same for a filter, where a port or a path would seem to narrow it."""
    url = _host_as_url(typed)
    if url != f"{origin_of(url)}/" or re.search(r":\d+\Z", origin_of(url)):
        raise UsageError(f"bad host {_shown(typed)}: a filter takes all its ports and paths, so give {host_of(url)}")
    return host_of(url)


def given_url(typed: str) -> str:
    try:
        return resolve_seed(typed)
    except BadUrl as error:
        raise UsageError(f"bad URL {_shown(typed)}: {error}") from None


def _host_as_url(typed: str) -> str:
    name = f"[{typed}]" if typed.count(":") > 1 and not set(typed) & set("[/@") else typed
    try:
        return resolve_seed(name if "://" in name else f"http://{name}")
    except BadUrl as error:
        raise UsageError(f"bad host {_shown(typed)}: {error}") from None


def _shown(typed: str) -> str:
    """With any password masked."""
    return repr(bad_line(0, typed, "").text)
