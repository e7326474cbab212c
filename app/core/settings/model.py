"""Every setting, with its type, bounds and default."""

import re
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from longline.core.settings.controls import NO_CONTROLS, Controls
from longline.core.settings.site_rules import SiteRules
from longline.core.settings.storage_location import S3Place, StorageLocation

Seconds = Annotated[float, Meta(gt=0, le=86_400)]
Period = Annotated[float, Meta(gt=0, le=1e10)]  # may be given as "12h" or "30d"
Count = Annotated[int, Meta(ge=1)]
HeaderText = Annotated[str, Meta(pattern=r"\A[ -~]+\Z")]

LONGEST_URL = 16_384
# These say where the corpus is, so they cannot be kept in it.
LOCATION_KEYS = frozenset({"data", "database_url", "redis_url"})
SECRET_KEYS = frozenset(
    {"database_url", "redis_url", "search_url", "proxy", "host_headers", "flower_password", "webhook_secret"}
)


@cache
def product() -> str:
    return f"longline/{version('longline')}"


class Settings(Struct, frozen=True, kw_only=True):
    data: str = "longline-data"
    database_url: str | None = None
    redis_url: str | None = None
    storage_dir: str | None = None
    s3_url: str | None = None
    s3_endpoint: str | None = None
    s3_object_bytes: Annotated[int, Meta(ge=1, le=200_000_000)] = 8_000_000
    s3_wait: Annotated[float, Meta(ge=0, le=60)] = 3.0

    delay: Annotated[float, Meta(ge=0, le=86_400)] = 1.0
    min_delay: Annotated[float, Meta(ge=0, le=86_400)] = 0.0
    contact: HeaderText | None = None
    user_agent: HeaderText | None = None
    max_per_address: Count = 8
    host_patience: Period = 3 * 86_400.0
    wall_patience: Period = 7 * 86_400.0
    max_fetches: Count | None = None
    max_pages_per_second: Annotated[float, Meta(ge=0.001, le=1e9)] | None = None
    max_bytes_per_second: Annotated[int, Meta(ge=1, le=10**15)] | None = None
    request_log_retention: Period = 14 * 86_400.0

    fetch_deadline: Seconds = 30.0
    max_page_bytes: Annotated[int, Meta(ge=1, le=200_000_000)] = 10_000_000
    max_url_length: Annotated[int, Meta(ge=16, le=LONGEST_URL)] = 2048
    max_redirects: Annotated[int, Meta(ge=0, le=100)] = 10
    max_tries: Annotated[int, Meta(ge=1, le=100)] = 3
    allow_networks: tuple[str, ...] = ()
    block_lists: tuple[str, ...] = ()
    ca_file: str | None = None
    proxy: str | None = None
    host_headers: dict[str, dict[str, str]] = {}
    dns_servers: tuple[str, ...] = ()
    dns_cache_size: Annotated[int, Meta(ge=0)] = 10_000
    hosts_file: str = "/etc/hosts"

    extractor: Literal["fast", "thorough", "all-text"] = "fast"
    hosts: dict[str, SiteRules] = {}
    max_links: Count = 10_000
    parse_deadline: Seconds = 10.0
    near_duplicates: bool = True
    near_duplicate_threshold: Annotated[float, Meta(gt=0, le=1)] | None = None
    detect_mirrors: bool = True

    archive: bool = False
    max_requisites: Annotated[int, Meta(ge=1, le=1_000_000)] = 1000
    max_requisite_bytes: Annotated[int, Meta(ge=1, le=200_000_000)] = 50_000_000

    render: Literal["never", "auto", "always"] = "never"
    render_hosts: dict[str, str] = {}
    render_deadline: Seconds = 30.0
    render_patience: Seconds = 300.0
    render_max_requests: Count = 150
    render_memory: Annotated[int, Meta(ge=100_000_000)] = 1_500_000_000
    render_cache_bytes: Annotated[int, Meta(ge=0)] = 100_000_000
    render_processes: Count = 2
    render_recycle: Count = 100
    render_sandbox: bool = True
    chromium: str | None = None

    strategy: Literal["best-first", "breadth-first", "depth-first"] = "best-first"
    scorer: str | None = None
    max_wait: Period = 600.0
    trust_budgets: bool = True
    topic_detour: Annotated[int, Meta(ge=0, le=1000)] = 3
    detect_traps: bool = True
    rank_every: Period = 3600.0
    seen_filter: Literal["exact", "bloom"] = "exact"
    bloom_capacity: Count = 10_000_000
    bloom_error_rate: Annotated[float, Meta(ge=1e-9, le=0.1)] = 0.0001

    recrawl_shortest: Period = 3600.0
    recrawl_typical: Period | None = None
    recrawl_longest: Period = 30 * 86_400.0
    feed_shortest: Period = 300.0
    feed_longest: Period = 86_400.0
    sitemaps: bool = True
    feeds: bool = True
    retention: Period = 5 * 365.25 * 86_400
    document_cache_bytes: Annotated[int, Meta(ge=0)] = 64_000_000

    handlers: tuple[str, ...] = ()
    url_filters: tuple[str, ...] = ()
    extractors: tuple[str, ...] = ()
    plugin_deadline: Seconds = 10.0
    max_plugin_bytes: Annotated[int, Meta(ge=100_000_000)] = 2_000_000_000

    search_url: str | None = None
    search_index: Literal["auto", "always", "on-demand"] = "auto"

    webhook_secret: str | None = None

    callback_url: str | None = None
    serve_address: str = "127.0.0.1"
    serve_port: Annotated[int, Meta(ge=1, le=65_535)] = 8480
    max_push_bytes: Annotated[int, Meta(ge=1, le=50_000_000)] = 5_000_000
    websub_lease: Period = 10 * 86_400.0

    fetch_workers: Count = 1
    fetch_concurrency: Count = 500
    parse_processes: Count | None = None
    max_host_queues: Annotated[int, Meta(ge=0)] = 256
    max_in_flight: Count = 3000
    max_bytes_in_flight: Annotated[int, Meta(ge=1_000_000)] = 200_000_000
    visit_pages: Count = 80
    visit_seconds: Seconds = 5.0
    lease_seconds: Annotated[float, Meta(ge=2, le=3600)] = 15.0
    warc_file_bytes: Count = 1_000_000_000
    queue_fallback: bool = True
    drain_seconds: Seconds = 20.0
    heartbeat_file: str | None = None
    flower_port: Annotated[int, Meta(ge=1, le=65_535)] = 5555
    flower_address: str | None = None
    flower_password: str | None = None
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @property
    def controls(self) -> Controls:
        """Only the settings in force in a corpus have any."""
        return NO_CONTROLS

    @property
    def data_path(self) -> Path:
        return Path(self.data)

    @property
    def storage(self) -> StorageLocation:
        folder = Path(self.storage_dir) if self.storage_dir else self.data_path / "warc"
        return StorageLocation(folder, S3Place.of(self.s3_url, self.s3_endpoint) if self.s3_url else None)

    @property
    def agent(self) -> str:
        """The User-Agent header."""
        name = self.user_agent or product()
        return f"{name} (+{self.contact})" if self.contact else name

    @property
    def robots_token(self) -> str:
        return robots_token(self.agent)


@lru_cache(maxsize=256)
def robots_token(agent: str) -> str:
    """The name in a User-Agent header that robots.txt groups and robots directives are matched against."""
    found = re.search(r"compatible; *([\w-]+)", agent) or re.search(r"([\w-]+)", agent)
    return found[1].lower() if found else "longline"
