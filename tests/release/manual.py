"""What a version's manual shows of Python paths, states and reasons."""

import ast
import re
import textwrap

_CODE_BLOCK = re.compile(r"^ *```(?:python|py)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
_DOTTED_NAME = re.compile(r"(?<![\w./-])longline(?:\.[A-Za-z_]\w*)+")


def _pages(source):
    return [source / "README.md", *sorted((source / "docs").rglob("*.md"))]


def imports_shown(source):
    """Each import from Longline in a code block or an example, as (file, dotted path)."""
    programs = [(page, block) for page in _pages(source) for block in _CODE_BLOCK.findall(page.read_text())]
    programs += [(example, example.read_text()) for example in sorted((source / "docs").rglob("*.py"))]
    found = set()
    for file, program in programs:
        for node in ast.walk(ast.parse(textwrap.dedent(program), str(file))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                found |= {(str(file.relative_to(source)), module + alias.name) for alias in node.names}
    return sorted((file, path) for file, path in found if path.partition(".")[0] == "longline")


def dotted_names(source):
    """Python paths, but also the names of tasks, queues and files, which look the same."""
    return sorted({name for page in _pages(source) for name in _DOTTED_NAME.findall(page.read_text())})


def states_and_reasons(source):
    """From the tables of the page on them, wherever that lies: {state: {reason: True}}."""
    (page,) = (source / "docs").rglob("reasons.md")
    found = {}
    for line in page.read_text().splitlines():
        if line.startswith("| `"):
            states, *reasons = (re.findall(r"`(\w+)`", cell) for cell in line.split("|")[1:-2])
            for state in states:
                found.setdefault(state, {}).update({reason: True for cell in reasons for reason in cell})
    return found
