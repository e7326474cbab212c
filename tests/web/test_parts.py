"""The parts of the server that need no corpus."""

import socket
import threading

import pytest
import uvicorn
from hypothesis import given, settings
from hypothesis import strategies as st

from longline.query.text_diff import MOST_CHARACTERS, compare
from longline.web import server
from longline.web.console.markdown_view import as_safe_html
from longline.web.limits import JOBS
from longline.web.long_jobs import LongJobs
from longline.web.refusals import Refusal

TEXTS = st.lists(st.text("ab 海", min_size=1, max_size=6).filter(str.strip), max_size=4)


@settings(derandomize=True, database=None, deadline=None)
@given(TEXTS, TEXTS)
def test_a_diff_holds_both_texts(old, new):
    lines = compare("\n".join(old), "\n\n".join(new)).lines

    def side(kind):
        return ["".join(text for text, _ in line.parts) for line in lines if line.kind in ("same", kind)]

    assert (side("removed"), side("added")) == (([], []) if old == new else (old, new))


def test_a_diff_leaves_out_long_runs_that_are_the_same_and_says_when_it_is_cut():
    same = [f"line {number}" for number in range(20)]
    diff = compare("\n".join([*same, "old"]), "\n".join([*same, "new"]))
    assert [line.kind for line in diff.lines] == ["same", "same", "skipped", "same", "same", "removed", "added"]
    assert (diff.is_cut, compare("", "a\n" * MOST_CHARACTERS).is_cut) == (False, True)


def test_markdown_links_only_to_the_web_and_loads_nothing():
    shown = as_safe_html("# A\n<i>b</i> [c](/sign-out) [d](https://a.example/) ![e](https://a.example/e.png)")
    assert shown.split("\n") == [
        "<h3>A</h3>",
        '<p>&lt;i&gt;b&lt;/i&gt; <a>c</a> <a href="https://a.example/" rel="noopener noreferrer nofollow">d</a> '
        "<i>[Picture: e]</i></p>",
        "",
    ]


def test_a_long_job_goes_on_is_joined_and_has_few_like_it():
    jobs, go_on = LongJobs(), threading.Event()
    assert [jobs.run(key, go_on.wait, 0) for key in (*range(JOBS), 0)] == [None] * (JOBS + 1)
    with pytest.raises(Refusal, match="429"):
        jobs.run("another", go_on.wait, 0)
    go_on.set()
    assert jobs.run(0, go_on.wait, 60) is True


@pytest.mark.parametrize("sent", [b"", b"GET / HT", b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf"])
def test_a_client_that_falls_silent_is_dropped(monkeypatch, sent):
    async def application(scope, receive, send):
        while (await receive())["type"] != "http.disconnect":
            pass

    monkeypatch.setattr(server, "_SILENCE_SECONDS", 0.05)
    running = uvicorn.Server(uvicorn.Config(application, http=server._Impatient, lifespan="off", log_config=None))
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname(), 60) as client,
    ):
        client.sendall(sent)
        (thread := threading.Thread(target=running.run, args=[[listener]])).start()
        try:
            assert client.recv(1) == b""
        finally:
            running.should_exit = True
            thread.join()
