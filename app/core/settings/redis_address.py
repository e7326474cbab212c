"""The one reading of `redis_url`. No message quotes any of it that could be part of a password."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

_SENTINEL_SCHEMES = ("redis+sentinel", "rediss+sentinel", "sentinel")
_SENTINEL_FORM = "redis+sentinel://:PASSWORD@HOST:PORT,HOST:PORT/NAME/DB"
_UNREADABLE = "its host or port cannot be read: in a password, write / ? # [ ] as %2F %3F %23 %5B %5D"
_OPTIONS = re.compile(
    r"db|(sentinel_)?(username|password)|client_name|protocol|health_check_interval|max_connections|timeout"
    r"|retry_on_(timeout|error)|socket_(timeout|connect_timeout|keepalive|read_size)"
    r"|ssl_(keyfile|certfile|password|cert_reqs|ca_(certs|data|path)|check_hostname|min_version|ciphers"
    r"|(in|ex)clude_verify_flags|validate_ocsp(_stapled)?|ocsp_expected_cert)"
)


@dataclass(frozen=True, eq=False)
class RedisAddress:
    label: str  # the URL without its user, password and options
    hosts: tuple[tuple[str, int], ...]  # the server or its Sentinels; none for a Unix socket
    tls: bool
    service: str | None  # the name by which Sentinels know the primary
    options: Mapping[str, Any] = field(repr=False)  # as redis-py takes them
    sentinel_access: Mapping[str, str] = field(repr=False)

    def __json__(self) -> str:
        """What a worker tells Flower about its broker's options."""
        return self.label


@cache
def redis_address(url: str) -> RedisAddress:
    """Raises ValueError, which says what to change."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise ValueError(_UNREADABLE) from None
    if parts.scheme not in ("redis", "rediss", "unix", *_SENTINEL_SCHEMES):
        raise ValueError("expected a URL that starts with redis://, rediss://, unix:// or redis+sentinel://")
    place, service = parts.netloc.rpartition("@")[2], None
    if "@" in parts.fragment or (":" in place if parts.scheme == "unix" else "@" in parts.path):
        raise ValueError(_UNREADABLE)
    given = {"username": parts.username, "password": parts.password}
    options = _options_in(parts) | {name: unquote(value) for name, value in given.items() if value}
    steps = [unquote(step) for step in parts.path.split("/") if step]
    if parts.scheme == "unix":
        hosts, steps, options["path"] = [], [], unquote(parts.path)
    elif parts.scheme in _SENTINEL_SCHEMES:
        if not steps or ";" in place:
            raise ValueError(f"expected {_SENTINEL_FORM}, with the name by which the Sentinels know the primary")
        hosts, service = [_host_in(one, 26379) for one in place.split(",")], steps.pop(0)
    elif "," in place:
        raise ValueError(f"it can name one host, or several Sentinels as in {_SENTINEL_FORM}")
    else:
        hosts = [_host_in(place, 6379)]
    if not re.fullmatch(r"[0-9]*", "/".join(steps)):
        raise ValueError("its path must end with the database's number, or leave it out")
    options.setdefault("db", int(steps[0]) if steps else 0)
    access = {name: options.pop(f"sentinel_{name}") for name in given if f"sentinel_{name}" in options}
    if access and not service:
        raise ValueError(f"only a URL such as {_SENTINEL_FORM} takes sentinel_ options")
    tls = parts.scheme.startswith("rediss")
    if not tls and any(name.startswith("ssl_") for name in options):
        raise ValueError("ssl_ options need rediss:// or rediss+sentinel://")
    return RedisAddress(f"{parts.scheme}://{place}{parts.path}", tuple(hosts), tls, service, options, access)


def _host_in(place: str, usual_port: int) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{place}")
        return unquote(parts.hostname or "localhost"), parts.port or usual_port
    except ValueError:
        raise ValueError(_UNREADABLE) from None


def _options_in(parts: SplitResult) -> dict[str, Any]:
    from redis.connection import parse_url  # slow to import, and a plug-in's process reads settings too

    for name, _ in parse_qsl(parts.query, keep_blank_values=True):
        if not _OPTIONS.fullmatch(name):
            if "@" in parts.query or "password=" in parts.query:
                raise ValueError("it has an unknown option: in a password, write ? and & as %3F and %26")
            raise ValueError(f"it has the unknown option {name!r}")
    options: dict[str, Any] = parse_url(f"redis://?{parts.query}")  # type: ignore[no-untyped-call]
    if "ssl_cert_reqs" in options:
        options["ssl_cert_reqs"] = options["ssl_cert_reqs"].lower().removeprefix("cert_")  # Celery's spelling
        if options["ssl_cert_reqs"] not in ("required", "optional", "none"):
            raise ValueError("ssl_cert_reqs must be required, optional or none")
    return options
