"""Decisions about URLs and pages. Each takes values and returns a verdict."""
