"""All durable state, in SQLite or PostgreSQL. Nothing here checks access: the service does."""
