"""Connections to PostgreSQL, and its schema's version."""
