"""Duplicates: fingerprints, folding and mirror sites."""
