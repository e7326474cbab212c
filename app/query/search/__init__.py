"""Full-text search: an index that follows the change feed, kept by an engine behind the protocol in engine.py."""
