"""Full-text search: an inverted index in PostgreSQL that follows the change feed."""
