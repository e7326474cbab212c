"""Longline's Celery app, for workers, beat and Flower: `celery -A longline.tasks …`."""

from longline.tasks import beat, periodic, pipeline, render, search_index, websub, worker_setup
from longline.tasks.application import app

__all__ = ["app", "beat", "periodic", "pipeline", "render", "search_index", "websub", "worker_setup"]
