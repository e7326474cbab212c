"""Layers the sources of settings: defaults, `longline.toml`, the environment, and whatever is laid on top."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from longline.core.errors import UsageError
from longline.core.settings.model import Settings
from longline.core.settings.values import convert

FILE_NAME = "longline.toml"
ENV_PREFIX = "LONGLINE_"


@dataclass(frozen=True)
class Layers:
    """The values that differ from the defaults, and the source of each."""

    values: Mapping[str, Any] = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)

    def under(self, given: Mapping[str, Any], source: str) -> "Layers":
        values = {key: convert(key, value, source) for key, value in given.items()}
        return Layers({**self.values, **values}, {**self.sources, **dict.fromkeys(values, source)})

    def located(self, data: Any, database_url: str | None, redis_url: str | None, source: str) -> "Layers":
        given = {"data": data, "database_url": database_url, "redis_url": redis_url}
        return self.under({key: value for key, value in given.items() if value is not None}, source)

    def require_both_urls(self) -> None:
        given = self.settings
        if bool(given.database_url) != bool(given.redis_url):
            have, lack = ("database_url", "redis_url") if given.database_url else ("redis_url", "database_url")
            raise UsageError(
                f"{self.sources[have]} sets {have}, but {lack} ({ENV_PREFIX}{lack.upper()}) is not set: "
                "set both, or neither to use private servers"
            )

    @property
    def settings(self) -> Settings:
        return Settings(**self.values)


def local_layers() -> Layers:
    """What this process can know without the database."""
    layers = Layers({"data": os.path.abspath(Settings().data)}).under(_read_file(Path(FILE_NAME)), FILE_NAME)
    for name, value in os.environ.items():
        if name.startswith(ENV_PREFIX) and value:
            layers = layers.under({name.removeprefix(ENV_PREFIX).lower(): value}, name)
    return layers


def _read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path.absolute()}: {error}") from None
