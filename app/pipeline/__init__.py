"""The stages of a visit, and the policies that they ask. It holds no SQL and knows nothing of Celery."""
