"""Alembic's entry point: runs the migrations on the connection that `longline.db.schema` hands over."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table_schema="longline")
with context.begin_transaction():
    context.run_migrations()
