"""Typed settings, and where their values come from."""
