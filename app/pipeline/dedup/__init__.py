"""The dedup stage, and the folding of copies into their originals."""
