"""The part of `Crawler` that says who may use the HTTP API and the console."""

from longline.api.access import CorpusAccess
from longline.state import tokens
from longline.state.connections import explained
from longline.state.db.engine import transact
from longline.state.tokens import Token


class Tokens(CorpusAccess):
    def add_token(self, name: str, *, role: str) -> str:
        """`role` is "read" or "write". Only a hash is stored, so the token cannot be had again."""
        tokens.check(name, role)
        with explained():
            return transact(self._open(create=True).engine, lambda db: tokens.add(db, name, role))

    def tokens(self) -> list[Token]:
        with self._reading() as connection:
            return tokens.listed(connection)

    def remove_token(self, name: str) -> None:
        """It stops working at once, in browsers too."""
        with explained():
            transact(self._open().engine, lambda db: tokens.remove(db, name))
