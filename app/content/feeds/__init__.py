"""Readers of sitemaps and feeds."""
