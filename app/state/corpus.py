"""Owns `corpus`, the one row about the corpus as a whole."""

from sqlalchemy import Connection, text

_RAISE_RULES_REVISION = text("UPDATE corpus SET rules_revision = rules_revision + 1")


def raise_rules_revision(connection: Connection) -> None:
    """Has every process read the host rules again."""
    connection.execute(_RAISE_RULES_REVISION)
