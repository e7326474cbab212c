"""Finds the faults of a set-up before any worker trips over them."""

import importlib.util
import ssl
import tempfile
from pathlib import Path

from longline.core.errors import LonglineError, UsageError
from longline.core.settings.model import Settings
from longline.net.http_options import HttpOptions
from longline.pipeline.policies.block_lists import read_block_lists
from longline.plugins.active import require_loadable
from longline.runtime.redis_fitness import require_fit
from longline.runtime.servers import Servers
from longline.state.warc.bucket import Bucket, require_client


def require_usable(settings: Settings) -> None:
    """Checks the settings that depend on this machine. It creates nothing."""
    if settings.extractor == "thorough" and importlib.util.find_spec("trafilatura") is None:
        raise UsageError("extractor=thorough needs trafilatura: install Longline with its `thorough` extra")
    if settings.s3_url:
        require_client()
    if settings.ca_file:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(settings.ca_file)
        except OSError as error:
            raise UsageError(f"cannot use ca_file {settings.ca_file}: {error.strerror or error}") from None
    HttpOptions(settings.agent, proxy=settings.proxy, host_headers=settings.host_headers)
    read_block_lists(settings)
    require_loadable(settings)


def require_ready(settings: Settings) -> None:
    require_usable(settings)
    if place := settings.storage.bucket:
        Bucket(place).require_writable()
    else:
        _require_writable(settings.storage.folder, "WARC files")
    _require_writable(settings.data_path / "logs", "logs")


def require_fit_redis(servers: Servers) -> None:
    """For a command that sends or takes messages. A data folder's own Redis needs no check."""
    if not servers.private:
        require_fit(servers.redis, servers.redis_url, servers.prefix)


def _require_writable(folder: Path, what: str) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise LonglineError(f"cannot write {what} to {folder}: {error.strerror}") from None
