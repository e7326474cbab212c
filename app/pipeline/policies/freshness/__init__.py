"""Freshness: when a page or a feed is fetched again."""
