"""A private PostgreSQL and Redis for a data folder."""
