import contextlib
import os
import shutil
from pathlib import Path

import psutil
import psycopg2
from servers.rig import both_answer, command, kill_at_once, postmaster, processes, sql, supervisor, wait_until

from longline.runtime.private_servers import server_logs
from longline.runtime.private_servers.private import PrivateServers, has_cluster
from longline.runtime.private_servers.server_paths import ServerPaths


def kill_everything(process):
    parent = psutil.Process(process.pid)
    kill_at_once([parent, *parent.children(recursive=True)])
    process.wait()


def test_servers_that_die_or_lose_their_sockets_come_back_on_the_same_urls(data):
    with PrivateServers(data) as servers:
        sql(servers.database_url, "INSERT INTO kept VALUES ('new')")
        kill_at_once(supervisor(data).children())
        wait_until(lambda: both_answer(servers))
        folder = Path(servers.redis_url.removeprefix("unix://")).parent
        shutil.rmtree(folder.rename(f"{folder}.gone"))
        wait_until(lambda: both_answer(servers))
        assert sql(servers.database_url, "SELECT count(*) FROM kept") == [(2,)]


def test_a_backend_that_outlives_its_server_is_ended(data):
    with PrivateServers(data) as servers, contextlib.closing(psycopg2.connect(servers.database_url)) as connection:
        orphan = psutil.Process(connection.get_backend_pid())
        orphan.suspend()  # so it cannot notice that the server is gone
        postmaster(data).kill()
        wait_until(lambda: orphan not in processes(data) and both_answer(servers))


def test_a_killed_supervisor_is_replaced(data):
    with PrivateServers(data) as servers:
        urls, old = (servers.database_url, servers.redis_url), processes(data)
        supervisor(data).kill()
        wait_until(lambda: not set(old) & set(processes(data)) and both_answer(servers))
        assert (servers.database_url, servers.redis_url) == urls


def test_the_last_command_stops_the_servers_of_a_killed_supervisor(data):
    with PrivateServers(data):
        postmaster(data).suspend()
        supervisor(data).kill()
    assert processes(data) == []


def test_commits_survive_a_kill_of_everything_even_if_the_pid_is_reused(data):
    with command(data) as crashed:
        sql(crashed.stdout.readline().strip(), "INSERT INTO kept SELECT 'x' FROM generate_series(1, 999)")
        kill_everything(crashed)
    pid_file = ServerPaths(data).cluster / "postmaster.pid"
    pid_file.write_text(f"{os.getpid()}\n" + pid_file.read_text().partition("\n")[2])
    with PrivateServers(data) as servers:
        assert sql(servers.database_url, "SELECT count(*) FROM kept") == [(1000,)]


def test_a_kill_while_the_database_is_made_leaves_no_half_of_one(tmp_path, empty_cache):
    with command(tmp_path) as crashed:
        wait_until((ServerPaths(tmp_path).unfinished_cluster / "global" / "pg_control").exists)
        kill_everything(crashed)
    assert not has_cluster(tmp_path)
    with PrivateServers(tmp_path) as servers:
        assert both_answer(servers)


def test_a_long_log_is_set_aside_while_its_writer_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(server_logs, "LARGEST_LOG", 5)
    path = tmp_path / "server.log"
    with open(server_logs.open_log(path), "ab", buffering=0) as log:
        for line in (b"a long line\n", b"new\n"):
            log.write(line)
            server_logs.trim(path)
    assert (path.read_text(), (tmp_path / "server.log.1").read_text()) == ("new\n", "a long line\n")
