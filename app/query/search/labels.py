"""What filters ask of a page. The index keeps these beside its words."""

from functools import lru_cache

from longline.core.urls.domains import without_www
from longline.core.urls.resolve import is_ip_literal

SIMILAR = "is:similar"  # to an earlier page
REFUSED = "is:refused"  # by the engine, so its entry has no words
UNREAD = "is:unread"  # its text was damaged or lost, so its entry has no words


@lru_cache(4096)
def of_page(host: str, language: str | None) -> tuple[str, ...]:
    parts = [host] if is_ip_literal(host) else host.split(".")
    return of_host(host), of_language(language), *(of_site(".".join(parts[first:])) for first in range(len(parts)))


def of_host(host: str) -> str:
    return f"host:{without_www(host)}"


def of_site(name: str) -> str:
    """The pages of this host, and of every host under it."""
    return f"site:{name}"


def of_language(code: str | None) -> str:
    return f"language:{code or ''}"


def of_stemmer(code: str) -> str:
    return f"stemmer:{code}"
