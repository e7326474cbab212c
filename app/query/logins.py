"""What users are told of hosts' logins. No value of a credential leaves here."""

from sqlalchemy import Connection

from longline.state.host_sessions import given_access


def failing_logins(connection: Connection, host: str | None = None, batch: int | None = None) -> dict[str, str]:
    """By host, why its login fails. It can be narrowed to one host, or to those of a batch."""
    return {given.host: given.trouble for given in given_access(connection, host, batch) if given.trouble}


def access_options(connection: Connection) -> dict[str, list[tuple[str, str]]]:
    """By host, the options of `hosts set` that gave it credentials."""
    return {given.host: given.access.as_options() for given in given_access(connection)}
