"""A script that changes its identity, ties its life to its parent's, and becomes a server.

    python -I -S launch.py METHOD UID GID PARENT_PID SIGNAL PROGRAM [ARGUMENT...]

These steps belong between fork and exec, where a process with threads cannot safely run Python. It imports nothing
of Longline, to start quickly.
"""

import ctypes
import os
import sys

CLONE_NEWUSER = 0x10000000
PR_SET_PDEATHSIG = 1
PR_SET_SECUREBITS = 28
PR_CAP_AMBIENT = 47
PR_CAP_AMBIENT_RAISE = 2
SECBIT_NO_SETUID_FIXUP = 4
CAPABILITY_VERSION_3 = 0x20080522
CAP_DAC_OVERRIDE = 1  # containers grant this one, but not the narrower CAP_DAC_READ_SEARCH


def call(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def prctl(option: int, first: int, second: int = 0) -> None:
    call("prctl", option, *map(ctypes.c_ulong, (first, second, 0, 0)))


def enter_namespace(uid: int, gid: int) -> None:
    """Look like `uid`, while files are still opened and made as the real user."""
    maps = {"setgroups": "deny", "uid_map": f"{uid} {os.geteuid()} 1", "gid_map": f"{gid} {os.getegid()} 1"}
    call("unshare", CLONE_NEWUSER)
    for name, text in maps.items():  # Linux has no other interface for this; without it the next method is tried
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


def switch_user(uid: int, gid: int) -> None:
    os.setgroups([])
    os.setgid(gid)
    os.setuid(uid)


def switch_user_keeping(capability: int, uid: int, gid: int) -> None:
    # This bit keeps capabilities over setuid, and makes access(2), which PostgreSQL uses, honour them.
    prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP)
    switch_user(uid, gid)
    mask = 1 << capability
    call("capset", (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)(mask, mask, mask))
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability)


def main() -> None:
    method, command = sys.argv[1], sys.argv[6:]
    uid, gid, parent, death_signal = map(int, sys.argv[2:6])
    if method == "namespace":
        enter_namespace(uid, gid)
    elif method == "capability":
        switch_user_keeping(CAP_DAC_OVERRIDE, uid, gid)
    elif method == "switch":
        switch_user(uid, gid)
    if sys.platform == "linux":
        prctl(PR_SET_PDEATHSIG, death_signal)  # last, since a change of identity clears it
    if os.getppid() != parent:
        sys.exit("FATAL: the process that started this server is gone")
    os.execv(command[0], command)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"FATAL: cannot run {sys.argv[6]}: {error.strerror}")
