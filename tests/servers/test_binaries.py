import functools
import hashlib
import io
import json
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from rattler import Subdir

from longline.core.errors import LonglineError
from longline.runtime.private_servers import binaries, blank_cluster
from longline.runtime.private_servers.download_cache import Package, cache_folder, cached_programs

NEVER = threading.Event()


def install_fake(folder, name, version):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\necho '{version}'\n")
    (folder / name).chmod(0o755)


def test_installed_programs_of_a_fit_version_come_before_a_download(tmp_path, monkeypatch):
    for major in (13, 14, 17):
        install_fake(tmp_path / f"pg{major}", "postgres", f"postgres (PostgreSQL) {major}.2")
        install_fake(tmp_path / f"pg{major}", "initdb", "")
    install_fake(tmp_path / "pg18", "postgres", "postgres (PostgreSQL) 18.0")  # without initdb
    install_fake(tmp_path / "pg13", "redis-server", "Redis server v=5.0.7 sha=0")
    install_fake(tmp_path / "pg13", "valkey-server", "Valkey server v=8.1.0 sha=0")
    monkeypatch.setenv("PATH", str(tmp_path / "pg13"))
    monkeypatch.setattr(binaries, "POSTGRES_FOLDERS", [f"{tmp_path}/pg*"])
    monkeypatch.setattr(binaries, "cached_programs", lambda package, *_: tmp_path / package.folder)
    found = [binaries.find_postgres(major, print, NEVER).parent.name for major in (None, 14, 16)]
    assert found == ["pg17", "pg14", "postgresql-16"]
    assert binaries.find_redis(print, NEVER).name == "valkey-server"


class Channel(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path.endswith(".tar.bz2"):
            self.server.asked.set()
            self.server.allowed.wait(60)
        super().do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """A conda channel on loopback that holds one small package."""
    record = {"name": "toy", "version": "1", "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
    paths = {"paths_version": 1, "paths": [{"_path": "bin/toy", "path_type": "hardlink"}]}
    files = {"info/index.json": json.dumps(record), "info/paths.json": json.dumps(paths), "bin/toy": "whole"}
    root = tmp_path / "channel"
    (root / "noarch").mkdir(parents=True)
    (root / str(Subdir.current())).mkdir()
    with tarfile.open(path := root / "noarch" / "toy-1-0.tar.bz2", "w:bz2") as archive:
        for name, text in files.items():
            (member := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    record["sha256"] = hashlib.sha256(path.read_bytes()).hexdigest()
    (root / "noarch" / "repodata.json").write_text(json.dumps({"packages": {path.name: record}}))
    (root / str(Subdir.current()) / "repodata.json").write_text('{"packages": {}}')
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "ca che"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Channel, directory=root)) as server:
        server.asked, server.allowed, server.archive = threading.Event(), threading.Event(), path
        server.package = Package("Toy", "toy", "toy-1", "toy", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.allowed.set()
        server.shutdown()


def test_two_commands_at_once_download_once(channel):
    lines = []

    def notify(line):
        lines.append(line.split()[0])
        if line.startswith("Waiting"):
            channel.allowed.set()

    with ThreadPoolExecutor(2) as pool:
        folders = list(pool.map(lambda _: cached_programs(channel.package, notify, NEVER), range(2)))
    assert [(folder / "toy").read_text() for folder in folders] == ["whole", "whole"]
    assert cached_programs(channel.package, notify, NEVER) == folders[0]
    assert sorted(lines) == ["Downloading", "Waiting"]


def test_a_download_that_was_cut_short_is_done_again(channel):
    with pytest.raises(LonglineError, match="closed while they started"):
        cached_programs(channel.package, print, channel.asked)
    (half := cache_folder() / "toy-1" / "bin").mkdir(parents=True, exist_ok=True)
    (half / "toy").write_text("ha")
    channel.allowed.set()
    assert (cached_programs(channel.package, print, NEVER) / "toy").read_text() == "whole"


def test_a_failed_download_says_why_and_what_to_do(channel):
    channel.archive.unlink()
    channel.allowed.set()
    with pytest.raises(LonglineError, match=r"^cannot download Toy from .*404.*: install it and put `toy` on PATH.*$"):
        cached_programs(channel.package, print, NEVER)


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(LonglineError, match="Not a directory; set XDG_CACHE_HOME"):
        cached_programs(binaries.REDIS_PACKAGE, print, NEVER)


def test_a_blank_cluster_is_used_only_while_it_is_whole_and_of_the_same_program(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (program := tmp_path / "postgres").write_text("15.1")
    (tmp_path / "made" / "empty").mkdir(parents=True)
    (tmp_path / "made" / "table").write_text("some rows")
    assert not blank_cluster.unpack(program, ["-x"], tmp_path / "before")
    blank_cluster.keep(program, ["-x"], tmp_path / "made")
    assert blank_cluster.unpack(program, ["-x"], tmp_path / "whole")
    assert sorted(path.name for path in (tmp_path / "whole").iterdir()) == ["empty", "table"]
    assert not blank_cluster.unpack(program, ["-y"], tmp_path / "other-options")
    (archive,) = cache_folder().glob("*.zip")
    archive.write_bytes(archive.read_bytes().replace(b"some rows", b"some cows"))
    assert not blank_cluster.unpack(program, ["-x"], tmp_path / "damaged")
    blank_cluster.keep(program, ["-x"], tmp_path / "made")
    program.write_text("15.10")
    assert not blank_cluster.unpack(program, ["-x"], tmp_path / "upgraded")
