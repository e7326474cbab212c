"""The command `tokens`."""

from typing import Annotated

from typer import Argument, Context, Option, Typer

from longline.cli import options as opt
from longline.cli.output import print_lines, print_listing, say
from longline.state import tokens as stored
from longline.state.db.engine import transact

tokens = Typer()

Name = Annotated[str, Argument(metavar="NAME", help="Whose it is, or what it is for.", show_default=False)]


@tokens.callback(invoke_without_command=True)
def _tokens(context: Context, as_json: opt.AsJson = False, data: opt.Data = None) -> None:
    """Say who may use the HTTP API and the console."""
    if not opt.hand_down(context):
        _list(as_json, data)


@tokens.command("add")
def _add(
    name: Name,
    role: Annotated[str, Option(metavar="read|write", help="Whether it may change anything.", show_default=False)],
    data: opt.Data = None,
) -> None:
    """Make a token, and print it this once."""
    stored.check(name, role)
    with opt.open_corpus(data, create=True) as servers:
        print_lines([transact(servers.engine, lambda db: stored.add(db, name, role))])
    say("Keep it safe: only its hash is stored, so it cannot be shown again.")


@tokens.command("list")
def _list(as_json: opt.AsJson = False, data: opt.Data = None) -> None:
    """List the tokens' names and roles."""
    with opt.open_corpus(data) as servers, servers.engine.connect() as connection:
        found = stored.listed(connection)
    print_listing(found, as_json, ("NAME", "ROLE", "ADDED"), lambda token: (token.name, token.role, token.created_at))


@tokens.command("remove")
def _remove(name: Name, data: opt.Data = None) -> None:
    """End a token at once, and sign out the browsers that used it."""
    with opt.open_corpus(data) as servers:
        transact(servers.engine, lambda db: stored.remove(db, name))
    print_lines([f"Removed the token {name}"])
