"""Reads a corpus: its documents, its progress, and why a URL is where it is."""
