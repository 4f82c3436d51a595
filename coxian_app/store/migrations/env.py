"""Run by Alembic, on the connection that `configuration` was given."""

from alembic import context

from coxian_app.store.tables import Row

context.configure(connection=context.config.attributes["connection"], target_metadata=Row.metadata)
with context.begin_transaction():
    context.run_migrations()
