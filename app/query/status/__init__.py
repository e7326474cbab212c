"""Watching a crawl: samples of its state, what they mean in words, and its health and metrics."""
