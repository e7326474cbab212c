"""Takes events from the outbox to webhooks and to users' Celery apps."""
