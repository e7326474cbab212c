"""Reads WARC and WACZ files, whichever tool wrote them, and goes on past damage."""
