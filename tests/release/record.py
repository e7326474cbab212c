"""Writes a release's snapshots, from its own code. In tests/: `python -m release.record COMMIT`."""

import json
import sys
import tempfile
from pathlib import Path

from release.installations import install

SNAPSHOTS = Path(__file__).with_name("snapshots")


def snapshot(commit, program):
    return json.loads((SNAPSHOTS / commit / f"{program}.json").read_text())


def main(commit):
    (SNAPSHOTS / commit).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        release = install(commit, Path(folder))
        for program, *arguments in (["python_surface", release.source], ["running_surface"]):
            found = release.report(program, *arguments, cwd=folder)
            (SNAPSHOTS / commit / f"{program}.json").write_text(json.dumps(found, indent=2) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
