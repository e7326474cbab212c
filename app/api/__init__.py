"""The Python API."""

from longline.api.batch import Batch
from longline.api.crawler import Crawler

__all__ = ["Batch", "Crawler"]
