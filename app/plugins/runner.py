"""Calls plug-ins. Each Longline process that needs one starts a process for them, and another when that one dies."""

import atexit
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import msgspec

from longline.core.errors import UsageError
from longline.core.plain_text import one_line
from longline.core.settings.model import Settings
from longline.core.settings.plugin_names import Kind, label_of
from longline.plugins.process import HostProcess, ProcessDied
from longline.plugins.wire_format import CallRequest, Description, LoadRequest, PluginAnswer

log = logging.getLogger(__name__)

_LOAD_SECONDS = 60.0  # a plug-in may load a model
_MAX_TRACES = 1000
# One that dies on everything would hold up the whole crawl. After this many crashes in a row, which together took this
# many deadlines, it is suspended for a while.
_CRASHES_TO_SUSPEND = 5
_DEADLINES_TO_SUSPEND = 3
_DEADLINES_SUSPENDED = 6

Waiting = Callable[[], object]


class NotLoadable(UsageError):
    def __init__(self, kind: Kind, name: str, fault: str) -> None:
        super().__init__(kind, name, fault)
        self.name = name

    def __str__(self) -> str:
        return "cannot load the {} {}: {}".format(*self.args)


@dataclass(slots=True)
class _CrashStreak:
    crashes: int = 0
    seconds: float = 0.0
    suspended_until: float = 0.0


class Runner:
    """A plug-in that cannot be loaded is a fault of the set-up, and raises NotLoadable. Any other fault is an answer.

    `waiting` is called each second while a plug-in works, so that the caller can keep its lease or its transaction.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: HostProcess | None = None
        self._loaded: set[tuple[Kind, str]] = set()
        self._descriptions: dict[tuple[Kind, str], Description] = {}
        self._streaks: dict[tuple[Kind, str], _CrashStreak] = {}
        self._traces: set[str] = set()

    def describe(self, kind: Kind, name: str, settings: Settings, waiting: Waiting | None = None) -> Description:
        if description := self._descriptions.get((kind, name)):
            return description
        with self._exclusive(waiting) as heartbeat:
            if (kind, name) not in self._descriptions:
                self._process_with(kind, name, settings, heartbeat)
            return self._descriptions[kind, name]

    def check(self, named: Sequence[tuple[Kind, str]], settings: Settings) -> None:
        """Loads those that are new, and then frees their memory: this process may never call them."""
        if any(plugin not in self._descriptions for plugin in named):
            with self._exclusive(None) as heartbeat:
                if new := [plugin for plugin in named if plugin not in self._descriptions]:
                    for kind, name in new:
                        self._process_with(kind, name, settings, heartbeat)
                    self._end_process(gently=True)

    def call(
        self, kind: Kind, name: str, arguments: Sequence[dict[str, Any]], settings: Settings, waiting: Waiting
    ) -> list[PluginAnswer]:
        """An answer for each argument. A fault is logged, and worded as a note that names the plug-in."""
        answers: list[PluginAnswer] = []
        with self._exclusive(waiting) as heartbeat:
            while rest := list(arguments[len(answers) :]):
                answers += self._call_until_crash(
                    CallRequest(kind, name, settings.plugin_deadline, rest), settings, heartbeat
                )
        return [
            self._reported(name, argument["url"], answer) if answer.fault else answer
            for argument, answer in zip(arguments, answers, strict=True)
        ]

    def stop(self) -> None:
        """The next call loads its plug-in afresh. It does nothing during a call, which a finalizer may interrupt."""
        if self._lock.acquire(blocking=False):
            try:
                self._end_process(gently=True)
                self._descriptions.clear()
                self._streaks.clear()
            finally:
                self._lock.release()

    @contextmanager
    def _exclusive(self, waiting: Waiting | None) -> Iterator[Callable[[], None]]:
        last = time.monotonic()

        def heartbeat() -> None:
            nonlocal last
            if waiting and time.monotonic() - last >= 1:
                waiting()
                last = time.monotonic()

        while not self._lock.acquire(timeout=1):
            heartbeat()
        try:
            yield heartbeat
        except BaseException:
            self._end_process()  # answers may be on their way, and would be taken for the next caller's
            raise
        finally:
            self._lock.release()

    def _call_until_crash(
        self, call: CallRequest, settings: Settings, heartbeat: Callable[[], None]
    ) -> list[PluginAnswer]:
        streak, began = self._streaks.setdefault((call.kind, call.name), _CrashStreak()), time.monotonic()
        if began < streak.suspended_until:
            fault = f"was not called, as it had hung or crashed {streak.crashes} times in a row"
            return [PluginAnswer(fault=fault)] * len(call.arguments)
        process = self._process_with(call.kind, call.name, settings, heartbeat)
        process.send(call)
        answers = []
        try:
            for _ in call.arguments:
                answers.append(process.receive(call.deadline, settings.max_plugin_bytes, heartbeat))
                streak.crashes, streak.seconds, began = 0, 0.0, time.monotonic()
        except ProcessDied as crash:
            self._end_process()
            answers.append(PluginAnswer(fault=str(crash)))
            streak.crashes += 1
            streak.seconds += time.monotonic() - began
            costly = streak.crashes >= _CRASHES_TO_SUSPEND and streak.seconds >= _DEADLINES_TO_SUSPEND * call.deadline
            if costly and call.kind != "handler":  # suspending a handler would cost whole documents
                streak.suspended_until = time.monotonic() + _DEADLINES_SUSPENDED * call.deadline
        return answers

    def _process_with(self, kind: Kind, name: str, settings: Settings, heartbeat: Callable[[], None]) -> HostProcess:
        if self._process and not self._process.is_healthy(settings.max_plugin_bytes):
            self._end_process(gently=True)
        process = self._process = self._process or HostProcess()
        if (kind, name) not in self._loaded:
            deadline = max(_LOAD_SECONDS, settings.plugin_deadline)
            # A program that only enqueues scores its seeds, and may be alone in having its scorer's folder on its path.
            process.send(LoadRequest(kind, name, deadline, list(map(str, sys.path)) if kind == "scorer" else []))
            try:
                answer = process.receive(deadline, settings.max_plugin_bytes, heartbeat)
            except ProcessDied as crash:
                answer = PluginAnswer(fault=str(crash))
            if answer.fault:
                raise NotLoadable(kind, name, answer.fault)
            self._descriptions[kind, name] = msgspec.convert(answer.value, Description)
            self._loaded.add((kind, name))
        return process

    def _end_process(self, *, gently: bool = False) -> None:
        process, self._process = self._process, None
        self._loaded.clear()
        if process:
            process.stop(gently=gently)

    def _reported(self, name: str, url: str, answer: PluginAnswer) -> PluginAnswer:
        """The log gets each distinct traceback once."""
        what = f"raised {answer.fault}" if answer.raised else answer.fault
        note, trace = f"plug-in {label_of(name)} failed: it {what}", ""
        if answer.trace and answer.trace not in self._traces and len(self._traces) < _MAX_TRACES:
            self._traces.add(answer.trace)
            trace = f"\n{answer.trace}"
        log.warning("on %s, %s%s", one_line(url), note, trace)
        return PluginAnswer(fault=note)


@cache
def _runner_of(_process: int) -> Runner:
    return Runner()


def runner() -> Runner:
    """A forked child gets one of its own."""
    return _runner_of(os.getpid())


@atexit.register
def stop_plugins() -> None:
    runner().stop()
