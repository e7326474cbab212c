"""Machines made of Linux namespaces, on a bridge that lies in a namespace of its own."""

import fcntl
import os
import select
import struct
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import psutil
from fault_cluster import wait_for

HUB = "10.77.0.1"  # this process's own address on the bridge
SITES = "127.1.0.0/16"  # the test web listens only on loopback addresses, so these are routed to it
NOBODY = 65534
_TUNSETIFF, _TAP_WITHOUT_HEADER = 0x400454CA, 0x1002


def is_isolated() -> bool:
    return os.getpid() == 1 and list(psutil.net_if_stats()) == ["lo"]


def run_isolated(*arguments: str) -> NoReturn:
    """Runs this program again with no network. When it ends, the kernel ends all that it has started."""
    namespaces = ["--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
    sys.exit(subprocess.run(["unshare", *namespaces, sys.executable, *sys.argv, *arguments], check=False).returncode)


def _ip(*commands: str, within: Sequence[str] = ()) -> None:
    subprocess.run([*within, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def _route_loopback(within: Sequence[str] = ()) -> None:
    subprocess.run([*within, "sh", "-c", "echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet"], check=True)


def _mac(number: int) -> str:
    return f"02:00:00:00:00:{number:02x}"


class Machine:
    """It has its own host name, address and home folder, and a second link, which leads to the sites."""

    def __init__(self, name: str, number: int, folder: Path) -> None:
        self.name, self.number, self.address = name, number, f"10.77.0.{number}"
        self.home, self._folder, self._bridge = folder / "home", folder, "lan"
        set_up = f'hostname {name}; mount -t tmpfs home "$0"; echo; exec sleep infinity'
        self._holder = subprocess.Popen(
            ["unshare", "--net", "--uts", "--mount", "--ipc", "sh", "-ec", set_up, self.home], stdout=subprocess.PIPE
        )
        if not (self._holder.stdout and self._holder.stdout.readline()):
            raise RuntimeError(f"cannot make the namespaces of {name}")
        self.enter = ["nsenter", f"--target={self._holder.pid}", "--net", "--uts", "--mount", "--ipc"]
        _ip(
            f"link add name {name} type veth peer name eth0 address {_mac(number)} netns {self._holder.pid}",
            f"link set dev {name} master lan up",
            f"link add name {name}-web type veth peer name eth1 netns {self._holder.pid}",
            f"address add 10.78.{number}.1/24 dev {name}-web",
            f"link set dev {name}-web up",
        )
        _route_loopback(self.enter)
        _ip(
            "link set dev lo up",
            "address del 127.0.0.1/8 dev lo",
            "address add 127.0.0.1/32 dev lo",
            f"address add {self.address}/24 dev eth0",
            f"address add 10.78.{number}.2/24 dev eth1",
            "link set dev eth0 up",
            "link set dev eth1 up",
            f"route add {SITES} via 10.78.{number}.1",
            # A failed ARP request would tell the sender that the other side has gone.
            *(f"neighbour add 10.77.0.{other} lladdr {_mac(other)} dev eth0" for other in range(1, 20)),
            within=self.enter,
        )

    def command(self, words: Sequence[object], environment: Mapping[str, str], user: int) -> list[str]:
        variables = {"PATH": os.defpath, "HOME": self.home, "TMPDIR": self.home, **environment}
        env = ["env", "-i", f"--chdir={self.home}", *(f"{name}={value}" for name, value in variables.items())]
        return [*self.enter, f"--setuid={user}", f"--setgid={user}", *env, *map(str, words)]

    def run(
        self, *words: object, environment: Mapping[str, str] = {}, user: int = 0, check: bool = True, given: str = ""
    ) -> subprocess.CompletedProcess[str]:
        command = self.command(words, environment, user)
        done = subprocess.run(command, input=given, capture_output=True, text=True, timeout=600, check=False)
        if check and done.returncode:
            raise RuntimeError(f"{' '.join(map(str, words))} failed on {self.name}:\n{done.stderr[-2000:]}")
        return done

    def start(
        self, label: str, *words: object, environment: Mapping[str, str] = {}, user: int = 0
    ) -> subprocess.Popen[bytes]:
        with (self._folder / f"{self.name}-{label}.log").open("ab") as log:
            return subprocess.Popen(self.command(words, environment, user), stdout=log, stderr=log)

    def cut_off(self) -> None:
        """Its link stays up, and its packets vanish. It still reaches the sites."""
        _ip(f"link set dev {self.name} nomaster")

    def let_back(self) -> None:
        _ip(f"link set dev {self.name} master {self._bridge}")

    def delay(self, seconds: float) -> None:
        """Each way, from now on. Not every kernel has netem, so the frames pass through this process."""
        self._bridge = f"{self.name}-far"
        _ip(f"link add name {self._bridge} up type bridge")
        near, far = _tap(f"{self.name}-a", "lan"), _tap(f"{self.name}-b", self._bridge)
        threading.Thread(target=_relay, args=[{near: far, far: near}, seconds], daemon=True).start()
        self.let_back()


def make_machines(names: Sequence[str], folder: Path) -> dict[str, Machine]:
    if not is_isolated():
        raise RuntimeError("this would change the machine's own network")
    (folder / "home").mkdir()
    _ip(
        "link set dev lo up",
        f"link add name lan address {_mac(1)} up type bridge",
        f"address add {HUB}/24 dev lan",
    )
    _route_loopback()
    return {name: Machine(name, number, folder) for number, name in enumerate(names, 2)}


def signal_all(process: subprocess.Popen[bytes], number: int) -> None:
    """To a server and its children, which PostgreSQL puts in process groups of their own."""
    parent = psutil.Process(process.pid)
    parent.suspend()  # so that it makes no more
    for one in (*parent.children(recursive=True), parent):
        try:
            one.send_signal(number)
        except psutil.NoSuchProcess:
            continue


def require(condition: Any, what: str, seconds: float = 180) -> Any:
    if not (result := wait_for(condition, seconds)):
        raise RuntimeError(f"waited for {seconds:.0f} s in vain until {what}")
    return result


def _tap(name: str, bridge: str) -> int:
    descriptor = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(descriptor, _TUNSETIFF, struct.pack("16sH22x", name.encode(), _TAP_WITHOUT_HEADER))
    _ip(f"link set dev {name} master {bridge} up")
    return descriptor


def _relay(other_end: Mapping[int, int], seconds: float) -> None:
    under_way: deque[tuple[float, int, bytes]] = deque()
    while True:
        wait = max(under_way[0][0] - time.monotonic(), 0) if under_way else None
        for end in select.select(list(other_end), [], [], wait)[0]:
            under_way.append((time.monotonic() + seconds, other_end[end], os.read(end, 65_536)))
        while under_way and under_way[0][0] <= time.monotonic():
            os.write(*under_way.popleft()[1:])
