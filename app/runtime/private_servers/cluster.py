"""PostgreSQL's files: making them, and getting them ready for a start."""

import os
import shutil
import threading
from pathlib import Path

from longline.core.errors import LonglineError
from longline.runtime.private_servers.children import run_job
from longline.runtime.private_servers.file_locks import Lock
from longline.runtime.private_servers.identity import Identity, server_environment
from longline.runtime.private_servers.server_logs import cause_in
from longline.runtime.private_servers.server_paths import ServerPaths
from longline.state.file_system import sync, sync_tree, write_private

SUPERUSER = "longline"

# The C locale exists everywhere, and orders indexes alike on every machine that the folder may move to.
INITDB_OPTIONS = (
    "--encoding=UTF8",
    "--locale=C",
    f"--username={SUPERUSER}",
    "--auth-local=trust",
    "--auth-host=reject",
)

# Archives and object stores drop empty folders.
OFTEN_EMPTY = (
    *("pg_commit_ts", "pg_dynshmem", "pg_logical/mappings", "pg_logical/snapshots", "pg_notify", "pg_replslot"),
    *("pg_serial", "pg_snapshots", "pg_stat", "pg_stat_tmp", "pg_tblspc", "pg_twophase"),
)

SETTINGS = """\
# Longline rewrites this file at each start. ALTER SYSTEM overrides it.
fsync = on
synchronous_commit = on
full_page_writes = on
max_connections = 200
# The system caches the files too, and gives that memory back when it is needed.
shared_buffers = 64MB
work_mem = 16MB
maintenance_work_mem = 128MB
random_page_cost = 1.1

# Queries are short, and the cores are needed for parsing.
jit = off
max_parallel_workers_per_gather = 0

# Nothing replicates this server. Rare checkpoints write fewer whole pages.
wal_level = minimal
max_wal_senders = 0
max_wal_size = 2GB
checkpoint_timeout = 15min

# Queue tables turn over many times a minute, and grow from nothing in seconds.
autovacuum_naptime = 5s
autovacuum_vacuum_scale_factor = 0.05
autovacuum_analyze_scale_factor = 0.05
autovacuum_vacuum_cost_limit = 2000

# /dev/shm is small in containers, and keeps what a killed server left there.
dynamic_shared_memory_type = mmap

timezone = 'UTC'
log_timezone = 'UTC'
log_checkpoints = off
# A failed statement can hold megabytes of crawled text.
log_min_error_statement = panic
"""


def major_version(paths: ServerPaths) -> int | None:
    """The version that made the cluster, or None if there is no cluster yet."""
    if not paths.cluster.exists():
        return None
    path = paths.cluster / "PG_VERSION"
    text = path.read_bytes().strip() if path.exists() else b""
    if not text.isdigit():
        raise LonglineError(f"the database is damaged: {path} names no version; restore the data folder from a copy")
    return int(text)


def create(paths: ServerPaths, postgres: Path, identity: Identity, lock: Lock, cancelled: threading.Event) -> None:
    """Make the cluster under another name, so that one with the real name is always whole."""
    from longline.runtime.private_servers import blank_cluster

    folder = paths.unfinished_cluster
    _remove(folder)
    if not blank_cluster.unpack(postgres, INITDB_OPTIONS, folder):
        _remove(folder)
        _make_folder(folder, identity)
        command = identity.command([postgres.with_name("initdb"), "--pgdata", folder, "--no-sync", *INITDB_OPTIONS])
        status, output = run_job(command, server_environment(), lock.descriptor, cancelled)
        if status != 0:
            raise LonglineError(f"cannot create the database in {paths.postgres}: {cause_in(output, status)}")
        if paths.postgres.stat().st_uid == os.geteuid():  # or another user could have changed the folder
            blank_cluster.keep(postgres, INITDB_OPTIONS, folder)
    with (folder / "postgresql.conf").open("a") as configuration:
        configuration.write("include 'longline.conf'\n")
    sync_tree(folder)
    folder.rename(paths.cluster)
    sync(paths.postgres)
    sync(paths.data)


def prepare(paths: ServerPaths, identity: Identity) -> None:
    """Write the settings, and put back what PostgreSQL insists on and a copy may have lost."""
    for folder in (paths.postgres, paths.cluster):
        if folder.stat().st_mode & 0o777 != 0o700:
            folder.chmod(0o700)
    for name in OFTEN_EMPTY:
        if not (folder := paths.cluster / name).exists():
            _make_folder(folder, identity)
    write_private(paths.cluster / "longline.conf", SETTINGS)


def _make_folder(folder: Path, identity: Identity) -> None:
    folder.mkdir(0o700)
    if identity.file_owner != os.geteuid():
        os.chown(folder, identity.file_owner, identity.gid)


def _remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
