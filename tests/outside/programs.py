"""The large programs and the model that the tests marked `outside` need. Run this file to download them."""

import os
import sys
import threading
import time
from functools import partial

from longline.runtime.private_servers.binaries import find_postgres, find_redis
from longline.runtime.private_servers.download_cache import Package, cached_programs

OPENSEARCH = Package("OpenSearch", "opensearch 3.5.*", "opensearch-3.5", "opensearch")
PGVECTOR = Package("pgvector", "postgresql 18.*;pgvector 0.8.*", "pgvector-18", "postgres")
MODEL, MODEL_FILES = "Xenova/all-MiniLM-L6-v2", ("tokenizer.json", "onnx/model.onnx")
TRIES = 3


def programs_of(package):
    return cached_programs(package, print, threading.Event())


def download_model():
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for name in MODEL_FILES:
        if not isinstance(try_to_load_from_cache(MODEL, name), str):
            hf_hub_download(MODEL, name)


def with_retries(download):
    for attempt in range(1, TRIES):
        try:
            return download()
        except Exception as error:
            print(f"Trying again after: {error}", file=sys.stderr)
            time.sleep(5 * attempt)
    return download()


if __name__ == "__main__":
    servers = [partial(find, print, threading.Event()) for find in (partial(find_postgres, None), find_redis)]
    for download in (*servers, partial(programs_of, OPENSEARCH), partial(programs_of, PGVECTOR), download_model):
        with_retries(download)
