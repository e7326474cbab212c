"""Writes a corpus out: as rows, as a folder of files or as a web archive."""
