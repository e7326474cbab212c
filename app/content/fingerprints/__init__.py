"""Hashes that find copies of a page, and changes to it."""
