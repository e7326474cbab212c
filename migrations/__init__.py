"""Alembic migrations of the `longline` schema."""
