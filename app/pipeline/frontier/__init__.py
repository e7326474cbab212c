"""How URLs enter the frontier, are leased from it and return to it."""
