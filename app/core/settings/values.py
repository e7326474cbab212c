"""Turns a value as a user gave it into a setting's type, or says what is wrong with it."""

import difflib
import ipaddress
import json
import os
import re
from collections.abc import Callable
from typing import Any, get_args, get_origin
from urllib.parse import urlsplit

import msgspec

from longline.core.durations import seconds_of
from longline.core.errors import UsageError
from longline.core.events import signing_key
from longline.core.settings.controls import EVERY_HOST
from longline.core.settings.database_address import database_address
from longline.core.settings.model import SECRET_KEYS, Period, Settings
from longline.core.settings.plugin_names import PLUGIN_KEYS, as_named, full_name
from longline.core.settings.redis_address import redis_address
from longline.core.settings.site_rules import SiteRules, with_lists
from longline.core.settings.storage_location import S3Place, check_endpoint

_TYPES = {field.name: field.type for field in msgspec.structs.fields(Settings)}
_PATH_KEYS = ("data", "storage_dir", "ca_file", "hosts_file", "heartbeat_file")
_BOOLEANS = {"yes": True, "on": True, "no": False, "off": False}


def require_known(key: str, source: str) -> None:
    if key not in _TYPES:
        close = difflib.get_close_matches(key, _TYPES, n=1)
        hint = f"did you mean {close[0]}?" if close else "`longline config get` lists them"
        raise UsageError(f"unknown setting {key!r} in {source}: {hint}")


def convert(key: str, given: Any, source: str) -> Any:
    """The value in the setting's own type. Paths become absolute, as workers may run in another folder."""
    require_known(key, source)
    try:
        given = as_named(given) if key in PLUGIN_KEYS else given
        unpacked = _unpack(given, _TYPES[key])
        value = msgspec.convert(with_lists(unpacked) if key == "hosts" else unpacked, _TYPES[key], strict=False)
        if value and (key in _PATH_KEYS or (key == "chromium" and "/" in value)):
            value = _absolute(value)
        elif value and key in PLUGIN_KEYS:
            value = full_name(value) if key == "scorer" else tuple(dict.fromkeys(map(full_name, value)))
        elif key == "block_lists":
            value = tuple(map(_absolute, value))
        if key in _CHECKS and (value or key == "serve_address"):  # an empty address would mean every address
            _CHECKS[key](value)
    except (ValueError, msgspec.ValidationError) as error:
        shown = "" if key in (*SECRET_KEYS, "s3_url", "s3_endpoint", "hosts") else f" {given!r}"
        raise UsageError(f"bad value{shown} for {key} in {source}: {_in_words(error, key)}") from None
    return value


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _unpack(given: Any, kind: Any) -> Any:
    """Reads the lists, tables and empty values that the environment and the command line can only give as text."""
    if isinstance(given, os.PathLike):
        given = os.fspath(given)
    if isinstance(given, list | tuple | set):
        return [str(item) for item in given]
    if not isinstance(given, str):
        return given
    text = given.strip()
    if get_origin(kind) is tuple:
        return json.loads(text) if text.startswith("[") else [part.strip() for part in text.split(",") if part.strip()]
    if get_origin(kind) is dict:
        return json.loads(text or "{}")
    if kind in (Period, Period | None) and re.search(r"\d *[a-df-z]", text):
        return seconds_of(text, "a period")
    if kind is bool:
        return _BOOLEANS.get(text.lower(), text)
    if not text and type(None) in get_args(kind):
        return None
    return f"0{text}" if re.fullmatch(r"\.\d+", text) else text


def _in_words(error: Exception, key: str) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg})"
    if "Invalid enum value" in str(error):
        return "choose one of " + ", ".join(get_args(_TYPES[key]))
    if "matching regex" in str(error):
        return "only printable ASCII fits in a header"
    words = str(error).replace("`", "").replace(" | null", "").replace("Expected", "expected")
    return words.replace("float", "a number").replace("expected int", "expected a whole number").split(", got")[0]


def _check_url(*schemes: str) -> Callable[[str], None]:
    def check(url: str) -> None:
        try:
            parts = urlsplit(url)
            _ = parts.port
        except ValueError:
            raise ValueError("its host or port cannot be read") from None
        if parts.scheme not in schemes:
            raise ValueError(f"expected a URL that starts with {schemes[0]}://")

    return check


def _check_callback(url: str) -> None:
    _check_url("https", "http")(url)
    if not urlsplit(url).hostname or not re.fullmatch(r"[!-~]+", url) or re.search(r"[?#]|//[^/]*@", url):
        raise ValueError("expected a host and perhaps a folder, in ASCII, with no user, query or fragment")


def _check_search_url(url: str) -> None:
    _check_url("https", "http")(url)
    parts = urlsplit(url)
    # A password with a bare / ? or # would be read as the path, and then be shown in messages.
    if not parts.hostname or not re.fullmatch(r"[!-~]+", url) or re.search(r"[?#]", url) or "@" in parts.path:
        raise ValueError("expected https://USER:PASSWORD@HOST:PORT in ASCII, with the password percent-encoded")


def _check_password(password: str) -> None:
    if not re.fullmatch(r"[ -+\--~]+", password):
        raise ValueError("Flower takes only printable ASCII, without commas")


def _check_networks(networks: tuple[str, ...]) -> None:
    for network in networks:
        ipaddress.ip_network(network, strict=False)


def _check_dns_servers(servers: tuple[str, ...]) -> None:
    for server in servers:
        with_port = re.fullmatch(r"\[(.+)\](?::\d+)?|([\d.]+):\d+", server)
        ipaddress.ip_address((with_port[1] or with_port[2]) if with_port else server)


def _check_headers(by_host: dict[str, dict[str, str]]) -> None:
    for host, headers in by_host.items():
        if not re.fullmatch(r"([\w.-]+|\[[0-9a-f:.]+\])(:\d+)?", host):
            raise ValueError("each key must be a host name, or host:port, without a scheme")
        for name, value in headers.items():
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not re.fullmatch(r"[\t -~]*", value):
                raise ValueError(f"a header for {host} has a character that HTTP does not allow")


def _check_pattern(pattern: str) -> None:
    if not re.fullmatch(r"(\*\.)?[a-z0-9_.-]+|\[[0-9a-f:.]+\]", pattern):
        raise ValueError("each key must be a host or *.DOMAIN, in lower-case ASCII, without a scheme or port")


def _check_site_rules(by_host: dict[str, SiteRules]) -> None:
    for pattern, rules in by_host.items():
        if pattern != EVERY_HOST:
            _check_pattern(pattern)
        rules.check()


def _check_render_hosts(by_host: dict[str, str]) -> None:
    for pattern, mode in by_host.items():
        _check_pattern(pattern)
        if mode not in get_args(_TYPES["render"]):
            raise ValueError(f"the mode of {pattern} must be one of never, auto, always")


_CHECKS: dict[str, Callable[[Any], object]] = {
    "database_url": database_address,
    "redis_url": redis_address,
    "search_url": _check_search_url,
    "proxy": _check_url("http", "https"),
    "s3_url": S3Place.of,
    "s3_endpoint": check_endpoint,
    "callback_url": _check_callback,
    "serve_address": ipaddress.ip_address,
    "flower_address": ipaddress.ip_address,
    "flower_password": _check_password,
    "webhook_secret": signing_key,
    "allow_networks": _check_networks,
    "dns_servers": _check_dns_servers,
    "host_headers": _check_headers,
    "hosts": _check_site_rules,
    "render_hosts": _check_render_hosts,
}
