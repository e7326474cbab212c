"""Parsing: from a body to its links, text and metadata. No I/O."""
