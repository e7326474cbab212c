"""Where a page's own scripts send the reader as it loads, as far as that can be told without running them.

Only what runs by itself is read: plain statements, timers, load handlers and the functions that those call.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from longline.content.html.markup import TokenKind, attributes, tokens
from longline.content.html.script_outline import Outline, statements
from longline.core.urls.resolve import origin_of, target_of

_MAX_SCRIPT = 5000  # characters; a longer one is an application or a library
_MAX_TOKENS = 5000
_MAX_SCRIPTS = 40
_MAX_STEPS = 150  # of calls, blocks and branches for a page, which also keeps within Python's stack
_MAX_VALUE = 8192

_is_code = re.compile(r"|module|[\w/-]*(?:java|ecma|j)script[\d.]*").fullmatch
_WINDOW = r"(?:(?:window|self|top|parent|document|globalThis)\.)*+"
_NAME = r"[A-Za-z_$][\w$]*+"
_goes_to = re.compile(rf"{_WINDOW}location(?:(?:\.href|\.pathname)?=(?!=)(.+)|\.(?:replace|assign)\((\d+)\))").fullmatch
_own_address = re.compile(rf"{_WINDOW}location\.(\w+)").fullmatch
_timer = re.compile(rf"(?:(?:var |let |const )?{_NAME}=)?{_WINDOW}setTimeout\((\d+)\)").fullmatch
_listener = re.compile(rf"{_WINDOW}addEventListener\((\d+)\)").fullmatch
_on_load = re.compile(rf"{_WINDOW}onload=(.+)").fullmatch
_on_ready = re.compile(r"(?:\$|jQuery)(?:\(\d+\)\.ready)?\((\d+)\)").fullmatch
_assignment = re.compile(rf"(?:var |let |const )?({_NAME})([-+]?=)(?![=>])(.+)").fullmatch
_function = re.compile(rf"(?:function(?: ({_NAME}))?\((\d+)\)|\((\d+)\)=>|{_NAME}=>)(.+)").fullmatch
_call = re.compile(rf"(?:!|javascript:)?({_NAME}|\(\d+\)|function\(\d+\)\{{\d+\}})\((\d+)\)").fullmatch
_branch = re.compile(r"(?:else\b ?|(?:if|catch)\(\d+\))++(.+)").fullmatch
_block = re.compile(r"(?:try)?\{(\d+)\}").fullmatch
_may_stop = re.compile(r"(?:return|throw)\b").match


class Exit(NamedTuple):
    href: str
    delay: float  # seconds
    certain: bool  # no condition stands before it


def script_exits(html: str, url: str) -> list[Exit]:
    scripts = list(islice(_inline_scripts(html), _MAX_SCRIPTS)) if "location" in html else []
    if not any("location" in script for script in scripts):
        return []
    reader = _Reader(url)
    reader.run_page(scripts)
    return reader.exits


def _inline_scripts(html: str) -> Iterator[str]:
    """With the body's `onload` last, as it runs last."""
    runs, inert, on_load = False, 0, ""
    for kind, name, source in islice(tokens(html), _MAX_TOKENS):
        if name in ("template", "noscript"):
            inert = inert + 1 if kind is TokenKind.START else max(inert - 1, 0)
        elif kind is TokenKind.START and name == "script":
            given = attributes(source)
            is_extra = not given.keys().isdisjoint(("src", "nomodule", "event"))
            runs = not (inert or is_extra) and _is_code(given.get("type", "").strip().lower()) is not None
        elif kind is TokenKind.RAW_TEXT and name == "script" and runs and len(source) <= _MAX_SCRIPT:
            yield source
        elif kind is TokenKind.START and name == "body":
            on_load = attributes(source).get("onload", "")[:_MAX_SCRIPT]
    yield on_load


class _Reader:
    def __init__(self, url: str) -> None:
        self.exits: list[Exit] = []
        self._outline = Outline()
        self._functions: dict[str, str] = {}
        self._values: dict[str, str | None] = {}  # None for a variable whose value cannot be known
        self._steps = 0
        self._returns = 0
        origin, (path, mark, query) = origin_of(url), target_of(url).partition("#")[0].partition("?")
        scheme, _, host = origin.partition("//")
        self._address = {"origin": origin, "protocol": scheme, "host": host, "hostname": re.sub(r":\d+\Z", "", host)}
        self._address |= {"pathname": path, "search": mark + query, "hash": "", "href": origin + path + mark + query}

    def run_page(self, scripts: list[str]) -> None:
        codes = [self._outline.read(script) for script in scripts]
        for code in codes:  # a load handler may call what a later script declares
            self._declare(statements(code))
        for code in codes:
            self._run(code, 0.0, True)

    def _declare(self, found: list[str]) -> None:
        self._functions |= {named[1]: one for one in found if (named := _function(one)) and named[1]}

    def _run(self, code: str, delay: float, certain: bool) -> None:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            return
        found, returns = statements(code), self._returns
        self._declare(found)
        for statement in found:
            self._step(statement, delay, certain and self._returns == returns)

    def _step(self, statement: str, delay: float, certain: bool) -> None:
        part = self._outline.part
        if found := _goes_to(statement):
            if href := self._value(found[1] or part(found[2])):
                self.exits.append(Exit(href, delay, certain))
        elif found := _branch(statement):
            self._run(found[1], delay, False)
        elif found := _block(statement):
            self._run(part(found[1]), delay, certain)
        elif found := _timer(statement):
            callback, _, wait = part(found[1]).partition(",")
            if (milliseconds := self._number(wait or "0")) is not None:
                self._call(callback, delay + milliseconds / 1000, certain)
        elif found := _listener(statement):
            event, _, rest = part(found[1]).partition(",")
            if self._value(event) in ("load", "DOMContentLoaded"):
                self._call(rest.partition(",")[0], delay, certain)
        elif found := _on_load(statement):
            self._call(found[1], delay, certain)
        elif (found := _on_ready(statement)) and not part(found[1]).startswith('"'):
            self._call(part(found[1]), delay, certain)
        elif found := _call(statement):
            self._call(found[1], delay, certain, part(found[2]))
        elif (found := _assignment(statement)) and _function(found[3]):
            self._functions[found[1]] = found[3]
        elif found:
            self._values[found[1]] = self._value(found[3]) if certain and found[2] == "=" else None
        elif _may_stop(statement):
            self._returns += 1

    def _call(self, callback: str, delay: float, certain: bool, arguments: str = "") -> None:
        if wrapped := re.fullmatch(r"\((\d+)\)", callback):
            callback = self._outline.part(wrapped[1])
        if function := _function(self._functions.get(callback, callback)):
            names = self._outline.part(number).split(",") if (number := function[2] or function[3]) else []
            self._values |= dict.fromkeys(names) | dict(
                zip(names, map(self._value, arguments.split(",")), strict=False)
            )
            self._run(function[4], delay, certain)
        elif code := self._value(callback):  # a timer takes code as a string too
            self._run(self._outline.read(code), delay, certain)
        elif _call(callback):  # setTimeout(go(), 5000) is a common slip, and calls at once
            self._run(callback, delay, certain)

    def _value(self, expression: str) -> str | None:
        """Of a sum of strings, numbers, variables and parts of the page's own address."""
        whole = ""
        for term in expression.split("+"):
            if string := re.fullmatch(r'"(\d+)"', term):
                value: str | None = self._outline.part(string[1])
            elif own := _own_address(term):
                value = self._address.get(own[1])
            else:
                value = term if term.isdecimal() else self._values.get(term)
            if value is None or len(whole := whole + value) > _MAX_VALUE:
                return None
        return whole

    def _number(self, expression: str) -> float | None:
        product = 1.0
        for factor in expression.split("*"):
            try:
                product *= float(self._value(factor) or factor)
            except ValueError:
                return None
        return product
