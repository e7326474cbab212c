"""The command `config`."""

from typing import Annotated, Any

import msgspec
from typer import Argument, Typer

from longline.cli import options as opt
from longline.cli.output import print_json, print_lines, table
from longline.cli.reprocess import tell_of_outdated
from longline.core.settings.model import SECRET_KEYS, Settings
from longline.core.settings.recipe import SHAPING_KEYS
from longline.core.settings.values import require_known
from longline.runtime.preflight import require_usable
from longline.state.db.engine import transact
from longline.state.settings.sources import Layers
from longline.state.settings.stored import set_value, stored_layers, unset_value

config = Typer(help="Show and change the settings that are kept in the corpus.")
Key = Annotated[str, Argument(metavar="KEY", show_default=False)]


@config.command("get")
def _get(
    key: Annotated[str | None, Argument(metavar="[KEY]", show_default=False)] = None,
    as_json: opt.AsJson = False,
    data: opt.Data = None,
) -> None:
    """Show each setting's value and where it comes from."""
    if key:
        require_known(key, "config get")
    with opt.open_corpus(data) as servers, servers.engine.connect() as connection:
        layers = stored_layers(connection, servers.local)
    entries = {name: _entry(layers, name) for name in ([key] if key else Settings.__struct_fields__)}
    if as_json:
        print_json(entries)
    else:
        print_lines(table((name, _as_text(entry["value"]), f"({entry['source']})") for name, entry in entries.items()))


@config.command("set", context_settings={"ignore_unknown_options": True})
def _set(key: Key, value: Annotated[str, Argument(metavar="VALUE", show_default=False)], data: opt.Data = None) -> None:
    """Keep a value in the corpus. Running workers obey it within two seconds."""
    given = Layers().under({key: value}, "config set")
    require_usable(given.settings)
    with opt.open_corpus(data) as servers:
        transact(servers.engine, lambda db: set_value(db, key, value))
        opt.tell_who_keeps(servers, given.values, "once no `crawl` is running it")
        if key in SHAPING_KEYS:
            tell_of_outdated(servers, data)


@config.command("unset")
def _unset(key: Key, data: opt.Data = None) -> None:
    """Forget a value that was set."""
    with opt.open_corpus(data) as servers:
        transact(servers.engine, lambda db: unset_value(db, key))
        if key in SHAPING_KEYS:
            tell_of_outdated(servers, data)


def _entry(layers: Layers, key: str) -> dict[str, Any]:
    value = getattr(layers.settings, key)
    return {"value": "***" if value and key in SECRET_KEYS else value, "source": layers.sources.get(key, "default")}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()
