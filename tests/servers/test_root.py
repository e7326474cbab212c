import os
import pwd
import stat
import sys
import tempfile
from pathlib import Path

import pytest
from servers.rig import both_answer, postmaster, sql

from longline.core.errors import LonglineError
from longline.runtime.private_servers import identity
from longline.runtime.private_servers.private import PrivateServers
from longline.runtime.private_servers.server_paths import ServerPaths

pytestmark = pytest.mark.skipif(os.geteuid() != 0 or sys.platform != "linux", reason="needs root on Linux")


def allow_only(method, data, monkeypatch):
    monkeypatch.setattr(identity, "ROOT_METHODS", (method,))
    try:
        identity.choose_identity(ServerPaths(data), [Path("/bin/sh")])
    except LonglineError:
        pytest.skip(f"this system does not allow the {method} method")


def test_a_folder_in_a_closed_parent_opens_by_either_method(data, monkeypatch):
    data.parent.chmod(0o700)
    for rows, method in enumerate(["capability", "namespace"], 2):
        allow_only(method, data, monkeypatch)
        with PrivateServers(data) as servers:
            assert both_answer(servers)
            assert sql(servers.database_url, "INSERT INTO kept VALUES ('')", "SELECT count(*) FROM kept") == [(rows,)]
            assert Path(servers.redis_url.removeprefix("unix://")).parent.stat().st_uid == 0
        assert stat.S_IMODE(data.parent.stat().st_mode) == 0o700
        assert ServerPaths(data).postgres.stat().st_uid == 0


def test_a_database_is_made_where_namespaces_are_forbidden(tmp_path, monkeypatch, empty_cache):
    ServerPaths(tmp_path).create()
    allow_only("capability", tmp_path, monkeypatch)
    with PrivateServers(tmp_path) as servers:
        assert both_answer(servers)
        assert 0 not in postmaster(tmp_path).uids()
    assert list(empty_cache.rglob("blank-*.zip"))
    with PrivateServers(tmp_path / "from-the-blank") as servers:
        assert sql(servers.database_url, "CREATE TABLE t (x int)", "SELECT count(*) FROM t") == [(0,)]


def test_with_neither_method_a_closed_parent_is_a_clear_error(data, monkeypatch):
    monkeypatch.setattr(identity, "ROOT_METHODS", ("switch",))
    data.parent.chmod(0o700)
    with pytest.raises(LonglineError, match=r"refuses to run as root.*run as an ordinary user"):
        PrivateServers(data).start()
    assert stat.S_IMODE(data.parent.stat().st_mode) == 0o700


def test_with_neither_method_an_open_folder_will_do(monkeypatch):
    monkeypatch.setattr(identity, "ROOT_METHODS", ("switch",))
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        (paths := ServerPaths(Path(name))).create()
        paths.data.chmod(0o755)
        chosen = identity.choose_identity(paths, [Path("/bin/sh")])
        identity.hand_over(paths, chosen)
        assert paths.postgres.stat().st_uid == chosen.uid != 0


def test_a_users_folder_stays_that_users(data, monkeypatch):
    allow_only("capability", data, monkeypatch)
    user = pwd.getpwnam("daemon")
    for path in [data, *data.rglob("*")]:
        os.chown(path, user.pw_uid, user.pw_gid)
    ServerPaths(data).log("postgres").unlink()
    with PrivateServers(data) as servers:
        sql(servers.database_url, "CREATE TABLE more (x int)")
    assert {path.stat().st_uid for path in data.rglob("*")} == {user.pw_uid}
