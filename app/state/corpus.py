"""Owns `corpus`, the one row about the corpus as a whole."""

from datetime import datetime

from sqlalchemy import Connection, text

_RAISE_RULES_REVISION = text("UPDATE corpus SET rules_revision = rules_revision + 1")
_NOTE_RANKING = text("UPDATE corpus SET ranked_at = :at, ranked_pages = :pages, ranks_loaded = :loaded")
_LAST_RANKING = text("SELECT ranked_at, ranked_pages, ranks_loaded FROM corpus")


def raise_rules_revision(connection: Connection) -> None:
    """Has every process read the host rules again."""
    connection.execute(_RAISE_RULES_REVISION)


def note_ranking(connection: Connection, at: datetime, pages: int, loaded: bool) -> None:
    """Says how many documents have a PageRank, and up to when their links were counted or when it was loaded."""
    connection.execute(_NOTE_RANKING, {"at": at, "pages": pages, "loaded": loaded})


def last_ranking(connection: Connection) -> tuple[datetime | None, int, bool]:
    at, pages, loaded = connection.execute(_LAST_RANKING).one()
    return at, pages, loaded
