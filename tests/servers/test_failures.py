import os
import shutil
import subprocess
import sys
import threading

import pytest
from servers.rig import COMMAND, both_answer, wait_until

from longline.core.errors import LonglineError
from longline.runtime.private_servers import binaries, cluster
from longline.runtime.private_servers.identity import choose_identity, hand_over, server_environment
from longline.runtime.private_servers.private import PrivateServers
from longline.runtime.private_servers.server_paths import ServerPaths


def failure(data):
    with pytest.raises(LonglineError) as caught:
        PrivateServers(data).start()
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_the_data_folder_is_a_file(tmp_path):
    (file := tmp_path / "file").write_text("mine")
    assert failure(file) == f"cannot use {file} as the data folder: not a folder"
    assert failure(file / "below").endswith("not a folder")
    assert file.read_text() == "mine"


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_the_data_folder_is_not_writable(tmp_path):
    (data := tmp_path / "data").mkdir(0o500)
    assert failure(data).endswith("Permission denied")


@pytest.mark.parametrize(
    ("options", "cause"), [("size=8m", "No space left on device"), ("ro", "Read-only file system")]
)
def test_the_disk_takes_nothing(tmp_path, options, cause):
    mount = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o {options} none "$0" && exec "$@"', tmp_path]
    if not shutil.which("unshare") or subprocess.run([*mount, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    result = subprocess.run([*mount, sys.executable, "-c", COMMAND, tmp_path], input="", capture_output=True, text=True)
    assert result.stderr.splitlines()[-1].startswith("longline.errors.LonglineError: cannot ")
    assert result.stderr.splitlines()[-1].endswith(cause)


def test_a_folder_asks_for_the_major_version_that_made_it(data, monkeypatch):
    def offline(package, notify, cancelled):
        raise LonglineError(f"cannot download {package.spec}")

    monkeypatch.setattr(binaries, "cached_programs", offline)
    (ServerPaths(data).cluster / "PG_VERSION").write_text("99\n")
    assert failure(data) == "this data folder needs PostgreSQL 99, which made it; cannot download postgresql 99.*"


def test_a_damaged_database_is_reported_and_never_replaced(data):
    (ServerPaths(data).cluster / "PG_VERSION").unlink()
    assert "the database is damaged" in failure(data)
    assert (ServerPaths(data).cluster / "global" / "pg_control").exists()


def test_a_server_that_cannot_start_says_why_and_starts_once_mended(data):
    (settings := ServerPaths(data).cluster / "postgresql.auto.conf").write_text("work_mem = 'plenty'\n")
    message = failure(data)
    assert message.startswith("PostgreSQL did not start: ")
    assert 'invalid value for parameter "work_mem"' in message
    settings.write_text("")
    with PrivateServers(data) as servers:
        assert both_answer(servers)


def test_a_postgres_that_was_started_by_hand_is_left_alone(data):
    paths = ServerPaths(data)
    program = binaries.find_postgres(cluster.major_version(paths), print, threading.Event())
    identity = choose_identity(paths, [program])
    hand_over(paths, identity)
    arguments = [program, "-D", paths.cluster, "--listen_addresses=", "--unix_socket_directories=."]
    with subprocess.Popen(identity.command(arguments), env=server_environment()) as by_hand:
        try:
            wait_until((paths.cluster / ".s.PGSQL.5432").exists)
            assert f"another PostgreSQL (pid {by_hand.pid})" in failure(data)
            assert by_hand.poll() is None
        finally:
            by_hand.terminate()
