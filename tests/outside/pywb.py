"""Real pywb on loopback, and the real `wacz` tool."""

import json
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from datetime import UTC
from pathlib import Path

import requests
from outside.programs import replay_tools

# What `wayback` does, but on a port that the system picks.
_SERVE = """
from pywb.apps.wayback import application
from pywb.utils.geventserver import GeventServer, RequestURIWSGIHandler
server = GeventServer(application, 0, "127.0.0.1", RequestURIWSGIHandler)
print(server.port, flush=True)
server.join()
"""


def _run(tool, *arguments, cwd=None):
    command = [replay_tools() / tool, *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=240, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_valid_wacz(path):
    assert "the passed WACZ is valid" in _run("wacz", "validate", "--file", path)


def _add(archive, collection):
    """A WARC with its CDXJ beside it is copied, as the manual says. pywb indexes any other, and unpacks a WACZ."""
    index = archive.with_name(archive.name.removesuffix(".gz").removesuffix(".warc") + ".cdxj")
    if index.exists():
        shutil.copy(archive, collection / "archive")
        shutil.copy(index, collection / "indexes")
    else:
        _run("wb-manager", "add", "--unpack-wacz", collection.name, archive.resolve(), cwd=collection.parents[1])


@contextmanager
def pywb_collections(collections, *, framed=False):
    """Serves each name's WARC and WACZ files as a collection, and gives each name's base URL.

    The server is also an HTTP proxy for the first of them, and then rewrites nothing.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        proxy = {"coll": next(iter(collections)), "enable_content_rewrite": False}
        (folder / "config.yaml").write_text(json.dumps({"framed_replay": framed, "proxy": proxy}))
        for collection, archives in collections.items():
            for part in ("archive", "indexes"):
                (folder / "collections" / collection / part).mkdir(parents=True)
            for archive in archives:
                _add(Path(archive), folder / "collections" / collection)
        command, log = [replay_tools() / "python", "-c", _SERVE], folder / "pywb.log"
        with (
            log.open("wb") as errors,
            subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
        ):
            try:
                port = process.stdout.readline().strip()
                assert port.isdigit(), log.read_text()
                yield {collection: f"http://127.0.0.1:{port}/{collection}/" for collection in collections}
            finally:
                process.kill()


@contextmanager
def pywb(*archives, framed=False):
    """Gives the base URL: a page replays at `base + url`, and as it was at `base + "20260301120000/" + url`."""
    with pywb_collections({"site": archives}, framed=framed) as bases:
        yield bases["site"]


def replay(base, url, at=None):
    """The archived answer that is closest to a time, or the latest, with nothing rewritten and no redirect followed."""
    timestamp = f"{at.astimezone(UTC):%Y%m%d%H%M%S}" if at else ""
    with requests.Session() as session:
        session.trust_env = False
        return session.get(f"{base}{timestamp}id_/{url}", allow_redirects=False, timeout=120)
