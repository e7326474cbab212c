"""The released commits, and a way to run the code of each beside the present code."""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
import venv
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

import psutil
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from process_watch import mentions

# For a new release, add its commit here and run `python -m release.record COMMIT` in tests/.
RELEASES = ["2bbd9bb"]

TESTS = Path(__file__).parents[1]
ROOT = TESTS.parent

_HOLD_SERVERS = """
import sys, pathlib
from longline.servers.private import PrivateServers
with PrivateServers(pathlib.Path(sys.argv[1])):
    print("up", flush=True)
    sys.stdin.read()
"""
# Every process of a release's environment notes where it finds the package.
_IMPORT_WITNESS = """
import json, sys
from importlib.machinery import PathFinder

class Witness:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "longline":
            spec = PathFinder.find_spec(name)
            with open(sys.prefix + "/imports.jsonl", "a") as log:
                log.write(json.dumps({"arguments": sys.orig_argv, "origin": spec.origin}) + "\\n")
            return spec

sys.meta_path.insert(0, Witness)
"""


@dataclass(frozen=True)
class Installation:
    """A Python that has one version of Longline, and the tree that it came from."""

    python: Path
    source: Path

    def start(self, *arguments, cwd, **options):
        """With none of the developer's settings, and `release.*` importable."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("LONGLINE_")}
        environment["PYTHONPATH"] = str(TESTS)
        if self.source != ROOT:
            environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process would compile the release anew
        command = [self.python, "-P", *map(str, arguments)]
        return subprocess.Popen(command, cwd=cwd, env=environment, text=True, **options)

    def run(self, *arguments, cwd):
        with self.start(*arguments, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                output, errors = process.communicate(timeout=280)
            finally:
                process.kill()
        assert process.returncode == 0, f"{self.python} {arguments} ended with {process.returncode}:\n{output}{errors}"
        return output

    def longline(self, *arguments, data):
        return self.run("-m", "longline", *arguments, "--data", data, cwd=data.parent)

    def report(self, module, *arguments, cwd):
        """What one of this folder's programs finds, when it runs on this version."""
        return json.loads(self.run("-m", f"release.{module}", *arguments, cwd=cwd))

    @contextlib.contextmanager
    def servers_held(self, data):
        """Saves each command the start of PostgreSQL and Redis."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with self.start("-c", _HOLD_SERVERS, data, cwd=data.parent, **pipes) as holder:
            assert holder.stdout.readline() == "up\n"
            yield


class Release(Installation):
    @property
    def prefix(self):
        return self.python.parents[1]

    def imports(self):
        """The arguments of each process that has imported the package, and the file that it got."""
        return [json.loads(line) for line in (self.prefix / "imports.jsonl").read_text().splitlines()]

    def is_running(self):
        return any(mentions(process, str(self.python)) for process in psutil.process_iter())


PRESENT = Installation(Path(sys.executable), ROOT)


def install(commit, folder):
    """Into an environment of its own that borrows the present libraries, so that no registry is needed."""
    source, prefix = folder / "source", folder / "venv"
    _extract(commit, source)
    pyproject = tomllib.loads((source / "pyproject.toml").read_text())
    _require_libraries(commit, pyproject["project"])
    venv.create(prefix, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(prefix)}))
    _lay_out(pyproject, source, packages)
    # The .pth files in a borrowed folder are not run, so the editable install of the present code stays out.
    borrowed = [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]
    (packages / "import_witness.py").write_text(_IMPORT_WITNESS)
    (packages / "borrowed.pth").write_text("\n".join([*borrowed, "import import_witness", ""]))
    return Release(prefix / "bin" / "python", source)


def _extract(commit, source):
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True, check=False)
    assert archive.returncode == 0, (
        f"the released commit {commit} is not in this checkout's history ({archive.stderr.decode().strip()}): "
        "test in a full clone, or run `git fetch --unshallow`"
    )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)  # Python has it from 3.11.4
        tar.extractall(source)


def _require_libraries(commit, project):
    installed = {canonicalize_name(distribution.name) for distribution in distributions()}
    needed = [one for one in map(Requirement, project["dependencies"]) if not one.marker or one.marker.evaluate()]
    missing = [str(one) for one in needed if canonicalize_name(one.name) not in installed]
    assert not missing, (
        f"release {commit} needs {', '.join(missing)}: a library that Longline has dropped moves to the `test` extra "
        "in pyproject.toml, and keeps its line in constraints.txt"
    )


def _lay_out(pyproject, source, packages):
    """As its wheel would. To build that, pip would have to download setuptools."""
    project = pyproject["project"]
    for package, folder in sorted(pyproject["tool"]["setuptools"]["package-dir"].items()):
        shutil.copytree(source / folder, packages.joinpath(*package.split(".")))
    metadata = packages / f"longline-{project['version']}.dist-info"
    metadata.mkdir()
    extras = "".join(f"Provides-Extra: {extra}\n" for extra in project["optional-dependencies"])
    (metadata / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: longline\nVersion: {project['version']}\n{extras}"
    )
    with (metadata / "entry_points.txt").open("w") as file:
        for group, entries in {"console_scripts": project["scripts"], **project["entry-points"]}.items():
            print(f"[{group}]", *(f"{name} = {value}" for name, value in entries.items()), sep="\n", file=file)
