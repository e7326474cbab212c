"""A short script as statements that patterns can match: without comments, and with strings and brackets set aside."""

import re

_TOKEN = re.compile(
    r"(?P<comment>//[^\n]*+|/\*.*?(?:\*/|\Z)|<!--[^\n]*+|^[ \t]*+-->[^\n]*+)"
    r"""|(?P<string>"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?)"""
    r"""|(?P<open>[({\[])|(?P<close>[)}\]])|[^"'`(){}\[\]/<\n]++|.""",
    re.DOTALL | re.MULTILINE,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_NEEDLESS_SPACE = re.compile(r"(?<![\w$]) | (?![\w$])")
# A line goes on after an operator or the head of a block, and before an operator or a block.
_LINE_GOES_ON = re.compile(r"(?<=[=+,.?:&|>])\n|\n(?=[=+,.?:&|{])")
_STATEMENT = re.compile(r"(?:(?:else\s?)?(?:if|for|while)\(\d+\)\n?|else\n)*+(?:[^;\n}]++|\}(?=[,.(]))*+\}?")


class Outline:
    """In its code, `"3"`, `(4)`, `[5]` and `{6}` stand for a string or for what the brackets held: see `part`."""

    def __init__(self) -> None:
        self._parts: list[str] = []

    def read(self, script: str) -> str:
        levels: list[list[str]] = [[]]
        for token in _TOKEN.finditer(script):
            if token["open"]:
                levels[-1].append(token[0])
                levels.append([])
            elif token["close"] and len(levels) > 1:
                inner = _tidy("".join(levels.pop()))
                levels[-1].append(f"{self._set_aside(inner)}{token[0]}")
            elif token["string"] and not (token[0][0] == "`" and "${" in token[0]):
                levels[-1].append(f'"{self._set_aside(_ESCAPE.sub(_unescaped, token[0][1:-1]))}"')
            else:
                levels[-1].append(" " if token["comment"] else "``" if token["string"] else token[0])
        return _tidy("".join(levels[0]))

    def part(self, number: str) -> str:
        """Empty for a number that only broken code can hold."""
        return self._parts[int(number)] if len(number) < 9 and int(number) < len(self._parts) else ""

    def _set_aside(self, text: str) -> int:
        self._parts.append(text)
        return len(self._parts) - 1


def statements(code: str) -> list[str]:
    return [found.replace("else\n", "else ").replace("\n", "") for found in _STATEMENT.findall(code) if found]


def _tidy(code: str) -> str:
    lines = (_NEEDLESS_SPACE.sub("", " ".join(line.split())) for line in code.split("\n"))
    return _LINE_GOES_ON.sub("", "\n".join(filter(None, lines)))


def _unescaped(escape: re.Match[str]) -> str:
    return escape[3] or chr(int(escape[1] or escape[2], 16))
