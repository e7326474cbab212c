"""The `longline` command: its subcommands, and how errors become one line and an exit code."""

import gc
import io
import os
import signal
import sys
from importlib import import_module
from keyword import iskeyword
from typing import Annotated

import typer

from longline.cli import child_process
from longline.cli.output import reader_may_leave, say
from longline.core.errors import LonglineError, UsageError
from longline.core.settings.model import product
from longline.runtime.spares import fork_spares, keep_titles

# Each module with its commands, in the order of the help. Only that of the command which runs is imported.
_MODULES = {
    "crawl": ("crawl", "seed", "recrawl", "fetch"),
    "demo": ("demo",),
    "status": ("status",),
    "show": ("why", "show"),
    "diff": ("diff",),
    "urls": ("urls",),
    "export": ("export",),
    "publish": ("publish",),
    "archive_import": ("import",),
    "pause": ("pause", "resume", "block", "unblock"),
    "report": ("report",),
    "reprocess": ("reprocess",),
    "erase": ("expire", "purge"),
    "verify": ("verify", "hold-files"),
    "doctor": ("doctor",),
    "up": ("up",),
    "services": ("worker", "beat", "flower", "serve", "migrate"),
    "search": ("search",),
    "ranks": ("ranks",),
    "batch_commands": ("batches",),
    "host_commands": ("hosts",),
    "feeds": ("feeds",),
    "traps": ("traps",),
    "tokens": ("tokens",),
    "config": ("config",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
# `-word` is part of a query, even if it begins with an h.
_CONTEXTS = {"search": {"ignore_unknown_options": True, "help_option_names": ["--help"]}}
# How many children a command can fork, and what they need in common beside the command's own module.
_SPARES = {"crawl": (1, []), "up": (5, ["longline.tasks", "celery.apps.worker", "longline.pipeline.process_stages"])}


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.disable()  # until `_start`: imports leave no garbage, and looking for it would slow every command
    arguments = _data_last(sys.argv[1:])
    try:
        descriptors = _fork_spares(*arguments[:1])
    except KeyboardInterrupt:
        sys.exit(130)
    if descriptors:
        child_process.run(*descriptors)
    else:
        sys.exit(_run(arguments))


def _fork_spares(command: str = "") -> list[int] | None:
    if command not in _SPARES:
        return None
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # a process with threads must not fork
    keep_titles()
    count, shared = _SPARES[command]
    for module in (f"longline.cli.{_HOMES[command]}", *shared):
        import_module(module)
    return fork_spares(count)


def _application(arguments: list[str]) -> typer.Typer:
    """With the command that is named, or else with all, for the help and for a typo's suggestions."""
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback(invoke_without_command=True)(_start)
    for name in [word for word in arguments[:1] if word in _HOMES] or _HOMES:
        command = getattr(import_module(f"longline.cli.{_HOMES[name]}"), name.replace("-", "_") + "_" * iskeyword(name))
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, context_settings=_CONTEXTS.get(name))(command)
    return app


def _start(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """A polite, durable web crawler. Try `longline demo`, or `longline crawl URL`."""
    if not gc.isenabled():
        gc.freeze()
        gc.set_threshold(20_000)  # a chunk of rows makes many objects and hardly any cycles
        gc.enable()
    if version:
        print(product().replace("/", " "))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help(), file=sys.stderr)
        raise typer.Exit(2)


def _run(arguments: list[str]) -> int:
    # It loads the drivers, so it waits until `main` has stopped the collector.
    from longline.state.connections import explained

    code = None
    try:
        with explained(), reader_may_leave():
            code = _invoke(arguments)
            sys.stdout.flush()
        return code if isinstance(code, int) else 0
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except typer.TyperException as error:
        say(f"longline: {getattr(error, 'format_message', error.__str__)()}")
        return 2
    except (LonglineError, OSError) as error:
        say(f"longline: {error}")
        return 2 if isinstance(error, UsageError) else 1


def _invoke(arguments: list[str]) -> object:
    try:
        return _application(arguments)(arguments, prog_name="longline", standalone_mode=False)
    except SystemExit as ending:
        if isinstance(ending.__context__, BrokenPipeError):  # Typer makes any of these a silent failure
            raise ending.__context__ from None
        raise


def _data_last(arguments: list[str]) -> list[str]:
    """Lets `--data` stand before a subcommand too."""
    last = arguments.index("--") if "--" in arguments else len(arguments)
    for place, word in enumerate(arguments[:2]):
        end = place + (2 if word == "--data" else 1)
        if word.partition("=")[0] == "--data" and end < last:
            return arguments[:place] + arguments[end:last] + arguments[place:end] + arguments[last:]
    return arguments
