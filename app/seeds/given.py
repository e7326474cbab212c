"""Seeds that are given one by one, as arguments."""

from collections.abc import Iterable, Iterator

from longline.errors import UsageError
from longline.seeds.seed_line import SeedLine, bad_line, seed_line


def given_seeds(urls: Iterable[object] | str) -> Iterator[SeedLine]:
    """Blank entries are passed over, so that the lines of an open file can be given as they are."""
    if isinstance(urls, str | bytes):
        urls = [urls]
    if not isinstance(urls, Iterable):
        raise UsageError(f"the seeds must be a URL or an iterable of URLs, not {type(urls).__name__}")
    for number, url in enumerate(urls, 1):
        if not isinstance(url, str):
            yield bad_line(number, repr(url), f"a URL must be text, not {type(url).__name__}")
        elif written := url.strip():
            yield seed_line(number, written, written)
