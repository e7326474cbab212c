"""The processes that a command forks as it starts."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere each child is a new program")

PROGRAM = """
import os, psutil, signal, sys
from longline.runtime import spares

name = psutil.Process().name()
if descriptors := spares.fork_spares(3):
    is_shown = "--quiet" in psutil.Process().cmdline() and psutil.Process().name() == name
    os.write(descriptors[0], repr((sys.argv[1:], dict(os.environ), is_shown)).encode())
    sys.exit("to its log")
os.kill(spares._waiting[-1].pid, signal.SIGKILL)
os.waitid(os.P_PID, spares._waiting[-1].pid, os.WEXITED | os.WNOWAIT)
child = spares.start_spare(["beat", "--quiet"], {"ONLY": "this"}, 2, [1])
print("", child.wait(), len(spares._waiting))
"""


def test_a_spare_takes_its_orders_a_dead_one_is_passed_over_and_an_unused_one_holds_nothing_up():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("(['beat', '--quiet'], {'ONLY': 'this'}, True) 1 1\n", "to its log\n")
