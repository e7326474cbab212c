"""`--fast` keeps to the tests that run within pytest's own process.

PostgreSQL, Redis, workers and the browser are all processes, so a test that needs one sorts itself: it is skipped at
the moment when it, or one of its fixtures, would start one.
"""

import signal
import sys

import pytest

# A shell's background jobs ignore Ctrl-C, and so would every command that a test interrupts.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


class FastOnly:
    def __init__(self):
        self._refusing = False
        sys.addaudithook(self._skip_at_a_process)

    def _skip_at_a_process(self, event, arguments):
        if self._refusing and event == "subprocess.Popen":
            pytest.skip("starts a process")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        self._refusing = item.get_closest_marker("fast") is None
        try:
            return (yield)
        finally:
            self._refusing = False


def pytest_addoption(parser):
    parser.addoption(
        "--fast", action="store_true", help="skip each test that starts a process, unless it is marked fast"
    )
    parser.addoption("--outside", action="store_true", help="run only the tests marked outside: make test-outside")


def pytest_collection_modifyitems(config, items):
    wanted, others = [], []
    for item in items:
        (wanted if bool(item.get_closest_marker("outside")) == config.getoption("--outside") else others).append(item)
    config.hook.pytest_deselected(items=others)
    items[:] = wanted


def pytest_configure(config):
    if config.getoption("--outside") and not hasattr(config, "workerinput"):
        from outside.opensearch import share_a_server

        config.add_cleanup(share_a_server().close)
    if config.getoption("--fast"):
        config.pluginmanager.register(FastOnly())
