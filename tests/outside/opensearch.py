"""A real OpenSearch on loopback, with its files in a folder of the test's."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import requests
from outside.programs import OPENSEARCH, programs_of

from longline.runtime.private_servers.identity import choose_identity
from longline.runtime.private_servers.server_paths import ServerPaths

# It answers only on loopback, on ports that it picks itself, however full the disk is.
_SETTINGS = """
discovery.type: single-node
network.host: 127.0.0.1
http.port: 0
transport.port: 0
node.portsfile: true
cluster.routing.allocation.disk.threshold_enabled: false
path.data: {folder}/data
path.logs: {folder}/logs
"""
_SHARED = "OPENSEARCH_OF_THE_TESTS"
_FILES_IN_ITS_HOME = re.compile(r"(?m)^.*(logs/|HeapDump|-Xm[sx]).*$")


class Server:
    def __init__(self, url, data):
        self.url, self.data = url, data

    def ask(self, method, path, body=None):
        with requests.Session() as session:
            session.trust_env = False
            reply = session.request(method, self.url + path, json=body, timeout=120)
        assert reply.ok, reply.text
        return reply.json()

    def files_with(self, word, uuids):
        """Finds a word in the log of writes, and in the index unless it shares its start with another."""
        found = []
        for path in (path for uuid in uuids for path in self.data.glob(f"nodes/0/indices/{uuid}/**/*")):
            try:
                found += [path] * (word.encode() in path.read_bytes())
            except (FileNotFoundError, IsADirectoryError):
                continue
        return found


def share_a_server():
    """Starts one for all of pytest's processes, until the result is closed. Each corpus has its own indexes."""
    with ExitStack() as stack:
        server = stack.enter_context(opensearch(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
        os.environ[_SHARED] = f"{server.url} {server.data}"
        return stack.pop_all()


def shared_server():
    url, data = os.environ[_SHARED].split(" ", 1)
    return Server(url, Path(data))


@contextmanager
def opensearch(folder, java_options="-XX:TieredStopAtLevel=1"):
    prefix = programs_of(OPENSEARCH).parent
    home = prefix / "libexec" / "opensearch"
    (home / "plugins").mkdir(exist_ok=True)  # the package lacks it
    shutil.copytree(home / "config", folder / "config")
    (folder / "config/opensearch.yml").write_text(_SETTINGS.format(folder=folder))
    (folder / "config/jvm.options").write_text(_FILES_IN_ITS_HOME.sub("", (home / "config/jvm.options").read_text()))
    paths = ServerPaths(folder)
    for own in (folder / "data", folder / "logs", folder / "tmp", paths.postgres):
        own.mkdir()
    identity = choose_identity(paths, [home / "bin/opensearch"])  # like PostgreSQL, it refuses root
    for path in (folder, *folder.rglob("*")):
        os.chown(path, identity.file_owner, -1)
    environment = {
        "PATH": os.environ["PATH"],
        "OPENSEARCH_JAVA_HOME": str(prefix / "lib/jvm"),
        "OPENSEARCH_JAVA_OPTS": f"-Xms512m -Xmx512m {java_options}",
        "OPENSEARCH_PATH_CONF": str(folder / "config"),
        "OPENSEARCH_TMPDIR": str(folder / "tmp"),
    }
    log, ports = folder / "output.log", folder / "logs/http.ports"
    with log.open("wb") as output:
        process = subprocess.Popen(
            identity.command([home / "bin/opensearch"]), env=environment, stdout=output, stderr=output, cwd=folder
        )
    try:
        deadline = time.monotonic() + 240  # Java starts slowly on a busy machine
        while not ports.exists():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-4000:]
            time.sleep(0.1)
        server = Server(f"http://{ports.read_text().split()[0]}", folder / "data")
        server.ask("GET", "/_cluster/health?wait_for_status=green&timeout=100s")
        yield server
    finally:
        process.kill()
        process.wait()
