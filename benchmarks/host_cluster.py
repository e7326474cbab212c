"""Longline on three worker hosts, installed from wheels, and the sites that it crawls."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fault_cluster import wait_for
from faults import GrowingSite
from namespaces import Machine
from replicated_servers import PostgresPair, RedisPair, sql

from longline.testweb.site import Site

ROOT = Path(__file__).resolve().parents[1]
_COMMANDS = (  # of each worker host
    ("worker fetch", "worker process", "worker dispatch"),
    ("worker fetch", "worker process", "worker dispatch"),
    ("worker fetch", "worker process", "beat"),
)


def install(commit: str, environment: Path) -> None:
    """With the libraries that the commit pins. One that is there already is kept."""
    if (environment / "bin" / "longline").exists():
        return
    print(f"Installing {commit} in {environment}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as source:
        archive = subprocess.run(["git", "-C", ROOT, "archive", commit], stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
        pip = [sys.executable, "-m", "pip", "--python", environment / "bin" / "python", "install", "--quiet"]
        subprocess.run([*pip, "--constraint", f"{source}/constraints.txt", f"{source}[s3]"], check=True)


@dataclass
class HostCluster:
    workers: list[Machine]
    postgres: PostgresPair
    redis: RedisPair
    sites: list[GrowingSite]
    late: GrowingSite  # which is seeded while the standby lags
    hooks: Site  # receives the events
    installed: Path
    environment: dict[str, str]
    purged: list[str] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)
    commands: dict[str, subprocess.Popen[bytes]] = field(default_factory=dict)

    @property
    def seeds(self) -> list[str]:
        return [site.site.url("/p0") for site in self.sites]

    def longline(self, *arguments: object, check: bool = True) -> subprocess.CompletedProcess[str]:
        program = self.installed / "bin" / "longline"
        return self.workers[1].run(program, *arguments, environment=self.environment, check=check)

    def rows(self, *arguments: object) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.longline(*arguments).stdout.splitlines()]

    def report(self, *arguments: object) -> dict[str, Any]:
        return dict(json.loads(self.longline(*arguments, "--json", check=False).stdout))

    def expect(self, holds: object, complaint: str) -> None:
        self.wrong += [] if holds else [complaint]

    def start_workers(self) -> None:
        for machine, commands in zip(self.workers, _COMMANDS, strict=True):
            for command in commands:
                words = [self.installed / "bin" / "longline", *command.split()]
                process = machine.start(command.split()[-1], *words, environment=self.environment)
                self.commands[f"`{command}` on {machine.name}"] = process

    def stop_workers(self) -> None:
        for name, process in self.commands.items():
            self.expect(process.poll() is None, f"{name} has ended")
            process.terminate()
        for name, process in self.commands.items():
            self.expect(process.wait(120) == 0, f"{name} did not stop well")

    def stored(self, since: float = 0, on: Machine | None = None) -> int:
        """The pages that were fetched after that moment."""
        count = f"SELECT count(*) FROM longline.pages WHERE state = 'stored' AND version_at > to_timestamp({since})"
        return sum(number for (number,) in sql(on or self.postgres.primary, count))

    def seconds_until_moving(self, patience: float, without: Machine | None = None) -> list[float]:
        """Until a page is fetched and stored, until each site has a new visit, and until each worker takes tasks."""
        began, before = time.time(), [site.last_connection() for site in self.sites]
        conditions = [
            lambda: self.stored(began),
            lambda: all(map(GrowingSite.pages_asked_after, self.sites, before)),
            lambda: all(self.redis.consumers(machine) >= 2 for machine in self.workers if machine is not without),
        ]
        seconds = [float("inf")] * len(conditions)

        def look() -> bool:
            for number, condition in enumerate(conditions):
                if seconds[number] > patience and condition():
                    seconds[number] = time.time() - began
            time.sleep(0.4)
            return max(seconds) <= patience

        wait_for(look, patience)
        return seconds
