"""Install a conda package: `python -m longline.runtime.private_servers.conda_install CHANNEL SPEC PREFIX SCRATCH`.

A process of its own can be cancelled, and keeps rattler's threads and event loop out of the caller's.
"""

import asyncio
import os
import sys
import threading
import time
from pathlib import Path

from rattler import Client, Gateway, VirtualPackage, install, solve

REQUEST_SECONDS = 600


async def download(channel: str, spec: str, prefix: Path, scratch: Path) -> None:
    client = Client.default_client(timeout=REQUEST_SECONDS)
    gateway = Gateway(cache_dir=scratch / "index", client=client)
    records = await solve([channel], spec.split(";"), gateway=gateway, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=scratch / "packages", client=client, show_progress=False)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def main() -> None:
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    try:
        asyncio.run(download(sys.argv[1], sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4])))
    except Exception as error:  # rattler's errors have no common class
        print("FATAL:", *str(error).split(), flush=True)
        os._exit(1)
    os._exit(0)  # without finalising the interpreter under rattler's threads


if __name__ == "__main__":
    main()
