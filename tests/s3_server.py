"""A real S3 server on loopback, SeaweedFS from conda-forge, and a gate in front of it that can fail."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from servers.rig import wait_until

from longline.runtime.private_servers.download_cache import Package, cached_programs

SEAWEEDFS = Package("SeaweedFS", "seaweedfs 4.*", "seaweedfs-4", "weed")
KEY, SECRET = "longline-test", uuid.uuid4().hex


def use_only_the_test_server(patch, endpoint):
    """No file, role or metadata service of this machine is consulted, and not even a default leads anywhere else."""
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        patch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        patch.setenv(name, os.devnull)
    patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    patch.setenv("AWS_ENDPOINT_URL", endpoint)
    patch.setenv("AWS_ACCESS_KEY_ID", KEY)
    patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class S3Server:
    def __init__(self, folder, address="127.0.0.1"):
        self._folder, self._address = folder, address
        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        self._ports = dict(zip(names, _free_ports(len(names)), strict=True))
        self.port = self._ports["s3.port"]
        self.endpoint = f"http://{address}:{self.port}"

    def __enter__(self):
        identity = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (self._folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = {
            "dir": ".",
            "ip": self._address,
            "ip.bind": self._address,
            "master.telemetry": "false",
            "master.telemetry.url": "",
            "master.raftHashicorp": "true",  # it elects itself in a second, and not in fifteen
            "master.volumeSizeLimitMB": 100,
            "volume.max": 100,
            "volume.minFreeSpace": "10MiB",
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.localSocket": "s3.sock",
            "s3.port.iceberg": 0,
        } | self._ports
        weed = cached_programs(SEAWEEDFS, print, threading.Event()) / "weed"
        with (self._folder / "weed.log").open("ab") as log:
            self._process = subprocess.Popen(
                [weed, "server", *(f"-{name}={value}" for name, value in options.items())],
                cwd=self._folder,
                env={"HOME": str(self._folder)},
                stdout=log,
                stderr=log,
            )
        self.client = boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            config=Config(retries={"total_max_attempts": 1}),
        )
        try:
            wait_until(self._takes_objects)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()
        for part in ("s3", "master", "volume", "filer"):
            Path(f"/tmp/seaweedfs-{part}-grpc-{self._ports[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)

    def objects(self, prefix, bucket="corpus"):
        """The bytes of each, by its name."""
        listed = self.client.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", [])
        return {
            entry["Key"].removeprefix(prefix): self.client.get_object(Bucket=bucket, Key=entry["Key"])["Body"].read()
            for entry in listed
        }

    def _takes_objects(self):
        assert self._process.poll() is None, (self._folder / "weed.log").read_text()[-2000:]
        with contextlib.suppress(BotoCoreError, ClientError):
            with contextlib.suppress(ClientError):
                self.client.create_bucket(Bucket="corpus")
            return self.client.put_object(Bucket="corpus", Key="ready", Body=b"ready")
        return False


class Gate(ThreadingHTTPServer):
    """Passes requests on and lists them.

    `fault` may be "down", "full", "keeps": it denies deletes, or "mute": uploads land but get no answer.
    Each of `hiccups` spoils one read of a WARC file: it is a status, or "cut" for half a body.
    """

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.behind = server.port
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.fault = None
        self.requests = []
        self.muted = []
        self.hiccups = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *exception):
        self.fault = None
        self.shutdown()
        self.server_close()

    def count(self, method):
        return sum(asked == method and ".warc.gz" in path for asked, path in self.requests)

    def handle_error(self, *_):
        """Clients are killed on purpose."""


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        gate, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        gate.requests.append((self.command, self.path))
        reads = self.command == "GET" and ".warc.gz" in self.path
        hiccup = gate.hiccups.pop(0) if reads and gate.hiccups else None
        if gate.fault == "down":
            self.close_connection = True
        elif gate.fault == "keeps" and self.command == "DELETE":
            denial = b"<Error><Code>AccessDenied</Code></Error>"
            self._answer(403, [("Content-Length", len(denial))], denial)
        elif isinstance(hiccup, int):
            self._answer(hiccup, [("Content-Length", 0)], b"")
        elif gate.fault == "full" and self.command == "PUT":
            self._answer(507, [("Content-Length", 0)], b"")
        else:
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", gate.behind, timeout=30)) as server:
                server.request(self.command, self.path, body, dict(self.headers))
                answer = server.getresponse()
                content = answer.read()
            if gate.fault == "mute" and self.command == "PUT" and ".warc.gz" in self.path:
                gate.muted.append(self.path.rpartition("/")[2])
                wait_until(lambda: gate.fault != "mute")
            if hiccup == "cut":
                content, self.close_connection = content[: len(content) // 2], True
            headers = [(name, value) for name, value in answer.getheaders() if name != "Transfer-Encoding"]
            self._answer(answer.status, headers + [("Content-Length", len(content))] * bool(answer.chunked), content)

    do_GET = do_HEAD = do_PUT = do_DELETE = relay

    def _answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
