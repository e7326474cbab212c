import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from plugins import unruly
from servers.rig import wait_until

from longline import UsageError
from longline.core.settings.model import Settings
from longline.core.settings.values import convert
from longline.plugins.runner import Runner

REFUSE = f"{unruly.__file__}:refuse"


@pytest.fixture
def runner():
    before = set(psutil.Process().children())
    runner = Runner()
    yield runner
    runner.stop()
    assert set(psutil.Process().children()) <= before


def ask(runner, *paths, waiting=lambda: None, **settings):
    links = [{"url": f"http://a.test/{path}"} for path in paths]
    answers = runner.call("filter", REFUSE, links, Settings(**settings), waiting)
    return [
        (answer.fault or "").removeprefix("plug-in unruly.py:refuse failed: ") or answer.value for answer in answers
    ]


def test_each_fault_costs_one_answer_and_is_logged(runner, caplog, capfd):
    assert ask(runner, "raises", "private", "exits", "quits", "a", "crashes", "private", "raises") == [
        r"it raised KeyError: 'price\x1b[2J\x00'",
        "it is private",
        "it raised SystemExit: 3",
        "it ended its process with exit code 4",
        None,
        "it crashed (Segmentation fault)",
        "it is private",
        r"it raised KeyError: 'price\x1b[2J\x00'",
    ]
    assert caplog.text.count("on http://a.test/raises, plug-in unruly.py:refuse failed") == 2
    assert caplog.text.count("raise KeyError(") == 1
    printed = capfd.readouterr()
    assert (printed.out, "does no harm" in printed.err) == ("", True)


def test_a_hang_ends_at_the_deadline_and_the_caller_is_kept_alive(runner, capfd):
    beats, slow = [], "it ran for more than 0.3 s (plugin_deadline)"
    answers = ask(runner, "sleeps", "sticks", "private", waiting=lambda: beats.append(1), plugin_deadline=0.3)
    assert answers == [slow, slow, "it is private"]
    assert beats
    assert "in misbehave" in capfd.readouterr().err


def test_the_programs_that_a_hung_plugin_started_end_with_it(runner, capfd):
    assert ask(runner, "delegates", plugin_deadline=1) == ["it ran for more than 1 s (plugin_deadline)"]
    helper = int(re.search(r"helper (\d+)", capfd.readouterr().err)[1])
    with suppress(psutil.NoSuchProcess):
        wait_until(lambda: psutil.Process(helper).status() == psutil.STATUS_ZOMBIE)


def test_memory_is_bounded(runner):
    answers = ask(runner, "swells", "private", max_plugin_bytes=100_000_000)
    assert answers == ["it took more than 100,000,000 bytes of memory (max_plugin_bytes)", "it is private"]


def test_one_that_always_hangs_is_rested(runner):
    answers = ask(runner, *["sleeps"] * 1000, plugin_deadline=0.1)
    assert answers[5:] == ["it was not called, as it had hung or crashed 5 times in a row"] * 995


def test_an_interrupted_call_leaves_no_answer_for_the_next(runner):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ask(runner, "dawdles", waiting=interrupt)
    assert ask(runner, "private") == ["it is private"]


def test_greenlets_share_one_process_that_outlasts_their_pauses(tmp_path):
    (tmp_path / "mine.py").write_text("import os\ndef it(link): return f'{link.url} {os.getpid()}'")
    program = """if True:
        from gevent import monkey, pool, sleep; monkey.patch_all()
        from longline.plugins.runner import runner
        from longline.core.settings.model import Settings
        def ask(number):
            sleep(number / 20)
            return runner().call("filter", "mine:it", [{"url": str(number)}], Settings(), lambda: None)[0].value
        for _ in range(2):
            print(*pool.Pool().map(ask, range(4)))
    """
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    words = done.stdout.split()
    assert (done.stderr, words[::2], len(set(words[1::2]))) == ("", list("01230123"), 1)


@pytest.mark.parametrize(
    ("kind", "source", "error"),
    [
        ("filter", None, "cannot read .*mine.py: No such file"),
        ("filter", "def other(link): pass", "mine.py has no it"),
        ("filter", "def it(link:", r"SyntaxError: .*\(mine.py, line 1\)"),
        ("filter", "import os; os._exit(1)", "ended its process with exit code 1"),
        ("scorer", "it = 5", "not a function"),
        ("extractor", "def it(url, soup): pass", "must take one argument"),
        ("extractor", "async def it(page): pass", "async"),
        ("handler", "def it(resource): pass", "media_types must list"),
        ("handler", "it = lambda resource: 0; it.media_types = 'text/html'", "use an extractor"),
        ("filter", "from longline.plugins.process import HostProcess; HostProcess()", "__main__"),
    ],
)
def test_one_that_cannot_be_loaded_says_why(runner, tmp_path, kind, source, error):
    if source:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(UsageError, match=f"cannot load the {kind} .*mine.py:it: .*{error}"):
        runner.check([(kind, f"{tmp_path}/mine.py:it")], Settings())


def test_an_exception_while_loading_is_quoted_as_it_is(runner, tmp_path):
    (tmp_path / "mine.py").write_text("raise OSError('raised too soon')")
    with pytest.raises(UsageError, match=r"mine\.py:it: OSError: raised too soon$"):
        runner.check([("filter", f"{tmp_path}/mine.py:it")], Settings())


def test_entry_points_are_found_by_name(runner, tmp_path, monkeypatch):
    (tmp_path / "theirs-1.dist-info").mkdir()
    (tmp_path / "theirs-1.dist-info/METADATA").write_text("Name: theirs\nVersion: 1\n")
    (tmp_path / "theirs-1.dist-info/entry_points.txt").write_text("[longline.filters]\nnone = theirs:Rules.none\n")
    (tmp_path / "theirs.py").write_text("class Rules:\n    none = staticmethod(lambda link: 'no')\n")
    (tmp_path / "pypdfium2.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert runner.call("filter", "none", [{"url": "u"}], Settings(), lambda: None)[0].value == "no"
    with pytest.raises(UsageError, match=r"no handler has that name \(installed are images, pdf, text\)"):
        runner.describe("handler", "pfd", Settings())
    with pytest.raises(UsageError, match=r"pip install 'longline\[pdf\]'"):
        runner.describe("handler", "pdf", Settings())


def test_settings_take_names_functions_and_classes():
    assert convert("handlers", "pdf, mine.py:It, pdf", "a test") == ("pdf", f"{Path.cwd()}/mine.py:It")
    assert convert("handlers", [unruly.Notes], "a test") == (f"{unruly.__name__}:Notes",)
    assert convert("extractors", unruly.heading, "a test") == (f"{unruly.__name__}:heading",)
    for junk in ("mine.py", [lambda page: None], [unruly.Notes()]):
        with pytest.raises(UsageError, match=r"expected module:function or file\.py:function"):
            convert("extractors", junk, "a test")
