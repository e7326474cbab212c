"""Owns `corpus`, the one row about the corpus as a whole."""

from datetime import datetime

from sqlalchemy import Connection, text

# ---- owners ----
_NOTE_RANKING = text("UPDATE corpus SET ranked_at = :at, ranked_pages = :pages")


def note_ranking(connection: Connection, at: datetime, pages: int) -> None:
    """Says how many documents have a PageRank, and up to when their links were counted."""
    connection.execute(_NOTE_RANKING, {"at": at, "pages": pages})
