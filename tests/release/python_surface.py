"""Prints as JSON the Python names, commands and entry points of the version that runs it. It needs no server.

Arguments: that version's source tree, for its manual; then further dotted paths to describe.
"""

import contextlib
import dataclasses
import inspect
import json
import pkgutil
import sys
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path
from unittest.mock import patch

import typer
from release import manual
from release.signatures import signature_of

# All of `__all__` is public in these, with every public member of each class.
PUBLIC_MODULES = ["longline", "longline.plugins", "longline.testweb"]
OTHER_PATHS = ["longline.errors.LonglineError", "longline.errors.UsageError", "longline.cli.main.main"]
# Programs get these from Longline and never make one, so the constructors are not public.
ONLY_RETURNED = {"Batch", "Changes", "Document"}
VALUES = {
    "worker {}": ["fetch", "process", "parse", "dedup", "store", "chores", "render", "dispatch"],
    "crawl --name batch --scope {}": ["prefix", "host", "domain", "any"],
    "crawl --name batch --recrawl {}": ["adaptive", "never", "6h"],
    "export -o out --format {}": ["jsonl", "csv", "parquet", "warc", "text", "markdown"],
}
PROTOCOL_METHODS = ["__call__", "__enter__", "__exit__", "__iter__", "__next__"]


def describe(thing, all_members):
    if inspect.ismodule(thing):
        return "module"
    if not inspect.isclass(thing):
        return signature_of(thing) if inspect.isfunction(thing) else "object"
    if issubclass(thing, Exception):
        return {"is a": dict.fromkeys((base.__name__ for base in thing.__mro__[1:-2]), True)}
    is_made = thing.__name__ not in ONLY_RETURNED and not getattr(thing, "_is_protocol", False)
    found = {"constructor": signature_of(thing)} if is_made else {}
    fields = [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
    for name in sorted({*dir(thing), *fields}):
        if name in PROTOCOL_METHODS:
            found[name] = "defined"
        elif all_members and not name.startswith("_"):
            member = None if name in fields else getattr(thing, name)
            found[name] = (
                signature_of(member) if inspect.isfunction(member) or inspect.ismethod(member) else "attribute"
            )
    return found


def names(source, further):
    """Of the other classes that the manual shows, test_manual_programs.py uses the members that it shows."""
    public = [f"{module}.{name}" for module in PUBLIC_MODULES for name in import_module(module).__all__]
    shown = [path for _, path in manual.imports_shown(source)]
    found = {}
    for path in sorted({*public, *OTHER_PATHS, *shown, *manual.dotted_names(source), *further}):
        with contextlib.suppress(ImportError, AttributeError):
            thing = pkgutil.resolve_name(path)
            if not _only_locates_code(thing) and not path.endswith("__all__"):
                found[path] = describe(thing, path in public)
    return found


def _only_locates_code(thing):
    """A package with no names of its own gives a program nothing to use."""
    is_package = inspect.ismodule(thing) and hasattr(thing, "__path__")
    return is_package and all(name.startswith("_") or inspect.ismodule(value) for name, value in vars(thing).items())


def _exit_code(*arguments):
    (script,) = distribution("longline").entry_points.select(group="console_scripts", name="longline")
    with patch.object(sys, "argv", ["longline", *arguments]):
        try:
            return script.load()()
        except SystemExit as ending:
            return ending.code


def accepted_values():
    """There is no corpus here, so a command ends with 1 if it is sound, and with 2 if it is not."""
    found = {}
    for command, values in VALUES.items():
        assert _exit_code(*command.format("no-such-value").split()) == 2, command
        found[command] = {value: True for value in values if _exit_code(*command.format(value).split()) == 1}
    return found


def commands():
    """The console script is run up to the point at which it calls its Typer application."""
    with patch.object(typer.Typer, "__call__", autospec=True) as call:
        _exit_code("--help")
    return dict(_with_subcommands(typer.main.get_command(call.call_args.args[0]), "longline", None))


def _with_subcommands(command, name, parent):
    context = command.context_class(command, parent=parent, **command.context_settings)
    found, arguments = {}, []
    for parameter in command.get_params(context):
        if parameter.param_type_name == "argument":
            optional = "=None" * (not parameter.required)
            arguments.append("*more" if parameter.nargs < 0 else f"argument{len(arguments) + 1}{optional}")
        else:
            found |= dict.fromkeys([*parameter.opts, *parameter.secondary_opts], _option(parameter))
    if hasattr(command, "list_commands"):
        yield name, found | ({"runs without a subcommand": True} if command.invoke_without_command else {})
        for word in command.list_commands(context):
            yield from _with_subcommands(command.get_command(context, word), f"{name} {word}", context)
    else:
        yield name, {"arguments": f"({', '.join(arguments)})", **found}


def _option(option):
    words = ["flag" if option.is_flag else "value", *["repeatable"] * option.multiple, *["required"] * option.required]
    return ", ".join(words + ([f"default {option.default}"] if option.default else []))


def main(source, *further):
    package = distribution("longline")
    entry_points = {}
    for entry in package.entry_points:
        entry.load()
        entry_points.setdefault(entry.group, {})[entry.name] = entry.value
    surface = {
        "__all__": {module: dict.fromkeys(import_module(module).__all__, True) for module in PUBLIC_MODULES},
        "names": names(Path(source), further),
        "commands": commands(),
        "accepted values": accepted_values(),
        "entry points": entry_points,
        "extras": dict.fromkeys(
            sorted(set(package.metadata.get_all("Provides-Extra")) - {"bench", "lint", "test"}), True
        ),
        "documented reasons": manual.states_and_reasons(Path(source)),
    }
    json.dump(surface, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
