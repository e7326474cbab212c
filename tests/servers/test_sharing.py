import os
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import redis
from process_watch import is_alive
from servers.rig import both_answer, command, postmaster, processes, sql, wait_until

from longline.core.errors import LonglineError
from longline.runtime.private_servers.file_locks import Lock
from longline.runtime.private_servers.private import PrivateServers, has_cluster
from longline.runtime.private_servers.server_paths import ServerPaths


def socket_folder(servers):
    return Path(servers.redis_url.removeprefix("unix://")).parent


def test_an_awkward_path_and_a_foreign_environment_make_no_difference(tmp_path, monkeypatch):
    data = tmp_path / ("long" * 40) / "données, 100% 'ü' \"$x\" 数据"
    for name, value in {"LC_ALL": "xx_XX.latin1", "PGDATA": str(tmp_path), "PGPORT": "1", "TZ": "Asia/Tokyo"}.items():
        monkeypatch.setenv(name, value)
    assert not has_cluster(data)
    assert not data.exists()
    with PrivateServers(data) as servers:
        assert has_cluster(data)
        sql(servers.database_url, "CREATE DATABASE another")
        settings = dict(sql(servers.database_url, "SELECT name, current_setting(name) FROM pg_settings"))
    expected = {
        "server_encoding": "UTF8",
        "fsync": "on",
        "synchronous_commit": "on",
        "jit": "off",
        "max_connections": "200",
        "shared_buffers": "64MB",
        "TimeZone": "UTC",
    }
    assert {name: settings[name] for name in expected} == expected


def test_only_the_owner_reaches_the_servers_and_nothing_is_left(data):
    with PrivateServers(data) as servers:
        folder = socket_folder(servers)
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert sql(servers.database_url, "SHOW listen_addresses") == [("",)]
        with redis.Redis.from_url(servers.redis_url) as client:
            assert client.config_get("port", "save", "appendonly") == {"port": "0", "save": "", "appendonly": "no"}
    assert processes(data) == []
    assert not folder.exists()
    assert not (ServerPaths(data).cluster / "postmaster.pid").exists()
    servers.close()
    with pytest.raises(LonglineError, match="not started"):
        _ = servers.database_url


def test_the_servers_outlive_the_command_that_started_them(data):
    with command(data) as first:
        url = first.stdout.readline().strip()
        started = postmaster(data)
        with PrivateServers(data) as second:
            assert second.database_url == url
            first.stdin.close()
            assert first.wait() == 0
            assert both_answer(second)
            assert postmaster(data) == started
    assert processes(data) == []


def test_commands_that_come_and_go_at_once_always_find_servers(data):
    def use(_):
        with PrivateServers(data) as servers:
            return both_answer(servers)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(use, range(12))) == [True] * 12


def test_nothing_is_left_when_the_last_command_is_killed(data):
    with command(data) as only:
        assert only.stdout.readline()
        only.kill()
    wait_until(lambda: not processes(data))
    assert "database system is shut down" in ServerPaths(data).log("postgres").read_text().splitlines()[-1]


def test_ctrl_c_reaches_the_command_alone(data):
    with command(data) as only:
        url = only.stdout.readline().strip()
        started = postmaster(data)
        os.killpg(only.pid, signal.SIGINT)
        assert only.stdout.readline() == "interrupted\n"
        assert sql(url, "SELECT word FROM kept") == [("é",)]
        assert postmaster(data) == started
        assert os.getsid(started.pid) != os.getsid(only.pid)


def test_a_copy_of_a_running_folder_has_servers_of_its_own(data, tmp_path):
    with PrivateServers(data) as original:
        started = postmaster(data)
        started.suspend()
        copy = shutil.copytree(data, tmp_path / "copy", ignore_dangling_symlinks=True)
        started.resume()
        with PrivateServers(copy) as copied:
            sql(copied.database_url, "DELETE FROM kept")
        assert sql(original.database_url, "SELECT word FROM kept") == [("é",)]
        assert postmaster(data) == started


def test_a_folder_may_lose_its_modes_and_empty_folders_on_the_way(data):
    for path in sorted(data.rglob("*"), reverse=True):
        path.chmod(0o755)
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    with PrivateServers(data) as servers:
        assert sql(servers.database_url, "CHECKPOINT", "SELECT word FROM kept") == [("é",)]


def test_a_folder_may_be_moved_or_deleted_while_in_use(data, tmp_path):
    with PrivateServers(data) as before:
        moved = data.rename(tmp_path / "moved")
        with PrivateServers(moved) as after:
            assert after.database_url == before.database_url
        running = processes(moved)
        shutil.rmtree(moved)
    wait_until(lambda: not any(map(is_alive, running)))
    assert not data.exists()
    assert not moved.exists()


def test_a_socket_folder_that_is_open_to_others_is_not_used(data):
    usual = Path("/tmp", ServerPaths(data).tag())
    usual.mkdir()
    try:
        usual.chmod(0o755)
        with PrivateServers(data) as servers:
            assert socket_folder(servers) != usual
            assert both_answer(servers)
    finally:
        usual.rmdir()


def test_close_interrupts_a_start_that_waits(data):
    servers = PrivateServers(data)
    with Lock(ServerPaths(data).lock("gate")) as gate, Lock(ServerPaths(data).lock("users")) as users:
        assert gate.take()
        assert users.take(shared=True)
        with ThreadPoolExecutor(1) as pool:
            start = pool.submit(servers.start)
            wait_until(lambda: servers.close() or start.done())
    assert "closed while they started" in str(start.exception())


def test_importing_loads_no_slow_library():
    script = "import sys, longline.servers.private; print(*{'sqlalchemy', 'rattler', 'psutil'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
