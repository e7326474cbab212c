"""Tells a host's bad day from a real change."""
