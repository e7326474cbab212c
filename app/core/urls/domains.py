"""Which hosts belong together."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from longline.core.urls.keys import host_id
from longline.core.urls.resolve import is_ip_literal

if TYPE_CHECKING:
    from tldextract import TLDExtract


@lru_cache(maxsize=16_384)
def registered_domain(host: str) -> str:
    """The part of `host` that one owner holds: bbc.co.uk for news.bbc.co.uk, but all of someone.github.io."""
    host = host.removesuffix(".")
    if is_ip_literal(host) or host.count(".") < 2:
        return host
    parts = _suffix_list().extract_str(host)
    if not parts.suffix:
        return ".".join(host.split(".")[-2:])
    return f"{parts.domain}.{parts.suffix}" if parts.domain else host


def is_top_level_domain(label: str) -> bool:
    return bool(_suffix_list().extract_str(f"example.{label}").suffix)


def domain_id(host: str) -> int:
    return host_id(registered_domain(host))


def without_www(host: str) -> str:
    """`host` without a leading www., unless that is the name itself, as in www.com."""
    return host[4:] if host.startswith("www.") and "." in host[4:] else host


@cache
def _suffix_list() -> "TLDExtract":
    from tldextract import TLDExtract

    # No URLs and no cache folder: it reads the copy of the Public Suffix List that it ships with.
    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)
