import os
import shutil
import threading

import pytest
from servers.rig import processes, sql, wait_until

from longline.runtime.private_servers.binaries import find_postgres, find_redis
from longline.runtime.private_servers.private import PrivateServers


@pytest.fixture(scope="session")
def made_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    with PrivateServers(folder) as servers:
        sql(servers.database_url, "CREATE TABLE kept AS SELECT 'é' AS word")
        for template in ("template0", "template1"):  # two thirds of the files to copy
            sql(servers.database_url, f"ALTER DATABASE {template} IS_TEMPLATE false", f"DROP DATABASE {template}")
    return folder


@pytest.fixture
def data(made_folder, tmp_path):
    """A copy of a data folder, which is quicker than a new one. Nothing may be left running on it."""
    folder = shutil.copytree(made_folder, tmp_path / "data")
    yield folder
    if folder.exists():
        wait_until(lambda: not processes(folder))
        shutil.rmtree(folder)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """A cache with no blank cluster in it, and the programs on PATH so that nothing is downloaded."""
    programs = find_postgres(None, print, threading.Event()), find_redis(print, threading.Event())
    monkeypatch.setenv("PATH", os.pathsep.join([*(str(program.parent) for program in programs), os.environ["PATH"]]))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"
