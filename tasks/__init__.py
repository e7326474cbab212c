"""Longline's Celery app, for workers and Flower: `celery -A longline.tasks …`."""

from longline.tasks import pipeline, worker_setup
from longline.tasks.application import app

__all__ = ["app", "pipeline", "worker_setup"]
