"""The large programs and the model that the tests marked `outside` need. Run this file to download them."""

import hashlib
import os
import subprocess
import sys
import threading
import time
import venv
from functools import partial
from pathlib import Path

from longline.runtime.private_servers.binaries import find_postgres, find_redis
from longline.runtime.private_servers.download_cache import Package, cache_folder, cached_programs
from longline.runtime.private_servers.file_locks import Lock

OPENSEARCH = Package("OpenSearch", "opensearch 3.5.*", "opensearch-3.5", "opensearch")
PGVECTOR = Package("pgvector", "postgresql 18.*;pgvector 0.8.*", "pgvector-18", "postgres")
MODEL, MODEL_FILES = "Xenova/all-MiniLM-L6-v2", ("tokenizer.json", "onnx/model.onnx")
REPLAY_TOOLS = Path(__file__).with_name("replay_tools.txt")
TRIES = 3


def programs_of(package):
    return cached_programs(package, print, threading.Event())


def replay_tools():
    """The folder of `wb-manager`, `wacz` and their Python. Other pins, or another Python, get a new one."""
    made_of = REPLAY_TOOLS.read_bytes() + f"{sys.base_prefix} {sys.version}".encode()
    home = cache_folder() / f"replay-tools-{hashlib.sha256(made_of).hexdigest()[:12]}"
    home.parent.mkdir(parents=True, exist_ok=True)
    with Lock(home.with_suffix(".lock")) as lock:
        if not lock.take():
            lock.wait(threading.Event())
        if not (home / "complete").exists():
            print(f"Installing pywb and wacz into {home} (once)")
            venv.create(home, clear=True, symlinks=True)
            pip = [sys.executable, "-m", "pip", "--python", home / "bin/python", "--disable-pip-version-check"]
            subprocess.run([*pip, "install", "--quiet", "--no-deps", "--requirement", REPLAY_TOOLS], check=True)
            (home / "complete").touch()
    return home / "bin"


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
    packages = [partial(programs_of, package) for package in (OPENSEARCH, PGVECTOR)]
    for download in (*servers, *packages, replay_tools, download_model):
        with_retries(download)
