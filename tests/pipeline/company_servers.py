"""Servers as companies run them, on loopback: PostgreSQL with a standby or a pooler, Redis with replicas."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import threading

import psycopg2
import redis
from pipeline.rig import free_port, page
from redis.backoff import NoBackoff
from redis.retry import Retry
from servers.rig import sql, wait_until

from longline.runtime.private_servers.binaries import find_postgres, find_redis
from longline.runtime.private_servers.identity import choose_identity, server_environment
from longline.runtime.private_servers.server_paths import ServerPaths

_TRIES = 5  # another test may take a free port first


class _Server(contextlib.AbstractContextManager):
    stop_signal = signal.SIGKILL

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)

    def __enter__(self):
        for _ in range(_TRIES):
            self.port = free_port()
            with (self.folder / "log").open("ab") as log:
                self.process = subprocess.Popen(
                    self.command(), cwd=self.folder, env=server_environment(), stdout=log, stderr=log
                )
            try:
                wait_until(lambda: self.process.poll() is not None or self.answers())
            except BaseException:
                self.stop()
                raise
            if self.process.poll() is None:
                return self
        raise AssertionError((self.folder / "log").read_text()[-2000:])

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()


class _NotAsRoot(_Server):
    def __init__(self, folder, program):
        super().__init__(folder)
        self.program = program
        paths = ServerPaths(folder)
        paths.postgres.mkdir()
        self.identity = choose_identity(paths, [program])
        os.chown(folder, self.identity.file_owner, -1)

    def url(self, database="postgres", user="admin"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def answers(self):
        with contextlib.suppress(psycopg2.OperationalError):
            return sql(self.url() + "?connect_timeout=5", "SELECT 1")


class Postgres(_NotAsRoot):
    """It trusts every user. With `follows`, it is that server's standby."""

    stop_signal = signal.SIGQUIT  # as in a crash

    def __init__(self, folder, follows=None, program=None):
        super().__init__(folder, program or find_postgres(None, print, threading.Event()))
        if follows:
            make = ["pg_basebackup", f"--dbname={follows.url()}", "--write-recovery-conf", "--checkpoint=fast"]
        else:
            make = ["initdb", "--username=admin", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        command = [self.program.with_name(make[0]), *make[1:], "--no-sync", "--pgdata", folder / "cluster"]
        subprocess.run(self.identity.command(command), env=server_environment(), check=True, capture_output=True)

    def command(self):
        settings = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": "", "fsync": "off"}
        settings |= {"dynamic_shared_memory_type": "mmap", "wal_level": "logical"}
        options = [f"--{name}={value}" for name, value in settings.items()]
        return self.identity.command([self.program, "-D", self.folder / "cluster", *options], signal.SIGQUIT)


class PgBouncer(_NotAsRoot):
    def __init__(self, folder, postgres, **settings):
        program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
        assert program, "these tests need PgBouncer: install your system's package"
        super().__init__(folder, type(folder)(program))
        self._behind, self._settings = postgres.port, settings

    def command(self):
        (self.folder / "users").write_text('"admin" ""\n')
        settings = {"listen_addr": "127.0.0.1", "listen_port": self.port, "unix_socket_dir": ""}
        settings |= {"auth_type": "trust", "auth_file": self.folder / "users", "default_pool_size": 60}
        lines = ["[databases]", f"* = host=127.0.0.1 port={self._behind}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in (settings | self._settings).items()]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        return self.identity.command([self.program, self.folder / "pgbouncer.ini"])


class RedisServer(_Server):
    """`lines` are those of its configuration. With `tls`, a trustme CA, it speaks only TLS and wants a certificate."""

    def __init__(self, folder, *lines, password=None, tls=None, sentinel=False):
        super().__init__(folder)
        self._lines, self._sentinel, self._access = list(lines), sentinel, {"password": password}
        if password:
            self._lines += [f'requirepass "{password}"'] + [f'masterauth "{password}"'] * (not sentinel)
        self.tls_options = {}
        if tls:
            tls.cert_pem.write_to_path(ca := folder / "ca.pem")
            tls.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(own := folder / "own.pem")
            self._lines += [f"tls-ca-cert-file {ca}", f"tls-cert-file {own}", f"tls-key-file {own}"]
            self._lines += ["port 0", "tls-replication yes"]
            self.tls_options = {"ssl_ca_certs": str(ca), "ssl_certfile": str(own)}

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"

    def command(self):
        own = [] if self._sentinel else ['save ""', "repl-diskless-sync-delay 0"]
        lines = ["bind 127.0.0.1", f"{'tls-' * bool(self.tls_options)}port {self.port}", *own, *self._lines]
        (self.folder / "redis.conf").write_text("\n".join(lines) + "\n")
        return [find_redis(print, threading.Event()), self.folder / "redis.conf", *["--sentinel"] * self._sentinel]

    def client(self, **options):
        options |= self._access | self.tls_options | {"ssl": bool(self.tls_options), "socket_timeout": 30}
        return redis.Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 0), decode_responses=True, **options)

    def ask(self, *command):
        with self.client() as client:
            return client.execute_command(*command)

    def answers(self):
        with contextlib.suppress(redis.RedisError):
            return self.ask("INFO")["process_id"] == self.process.pid


class Forwarder(contextlib.AbstractContextManager):
    """One name for whichever port `to` holds. As with a load balancer, open connections stay where they are."""

    def __init__(self, to):
        self.to = to
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def __exit__(self, *exception):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", self.to)) as server:
            back = threading.Thread(target=self._copy, args=[server, client], daemon=True)
            back.start()
            self._copy(client, server)
            back.join()

    @staticmethod
    def _copy(source, target):
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65_536):
                target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


def at_first_request(site, target, action, reply=None):
    """For a fault that must fall within the crawl, however slow the test is."""
    reply, actions = reply or page(), [action]

    def answer(_request):
        while actions:
            actions.pop()()
        return reply

    site.route(target, answer)
