"""The options of `hosts set` that get Longline into a site."""

import re
from typing import Annotated

from typer import Option

from longline.core.errors import UsageError
from longline.core.urls.resolve import host_of
from longline.pipeline.frontier.access_options import AccessChange

Login = Annotated[str | None, Option(metavar="URL|default", help="Log in with the form on this page.")]
LoginFields = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="Fill this in; env:NAME reads the workers' environment. NAME= removes it."),
]
Cookies = Annotated[str | None, Option(metavar="FILE|default", help="Take its cookies from a browser's cookies.txt.")]
Headers = Annotated[
    list[str] | None,
    Option(metavar="'NAME: VALUE'|default", help="Send this header. It takes env:NAME; NAME: removes it."),
]
Ignore = Annotated[
    list[str] | None, Option(metavar="WHAT|default", help="On a site of your own: any of nofollow,noindex,robots.")
]


def login_fields(typed: list[str] | None) -> dict[str, str] | None:
    if any("=" not in one for one in typed or ()):
        raise UsageError("--login-field needs NAME=VALUE")  # what was typed may be a password
    return dict(one.split("=", 1) for one in typed) if typed else None


def headers(typed: list[str] | None) -> dict[str, str] | str | None:
    if not typed or typed == ["default"]:
        return typed[0] if typed else None
    pairs = [re.split("[:=]", one, maxsplit=1) for one in typed]
    if any(len(pair) < 2 for pair in pairs):
        raise UsageError("--header needs 'NAME: VALUE', or default alone")
    return {name: value.strip(" \t") for name, value in pairs}


def advice(host: str, change: AccessChange) -> list[str]:
    """On what may not do what the user expects."""
    lines = []
    if change.login and host_of(change.login) != host:
        lines.append(f"The login is for the pages of {host}. Those of {host_of(change.login)} are fetched without it.")
    if (change.cookies or any(change.headers.values())) and not (change.scheme or change.login):
        lines.append(f"A public host is sent these only over https. If it has no https, name it as http://{host}")
    return lines
