"""The names, commands and entry points of every release are still there. These tests need no server."""

import pkgutil

import pytest
from release import manual
from release.compatibility import assert_kept
from release.installations import PRESENT, RELEASES, ROOT
from release.record import snapshot
from release.signatures import agree

from longline import Crawler

pytestmark = pytest.mark.fast

PARTS = [(commit, part) for commit in RELEASES for part in snapshot(commit, "python_surface")]
CHOICES = {
    "extractor": ["fast", "thorough", "all-text"],
    "render": ["never", "auto", "always"],
    "strategy": ["best-first", "breadth-first", "depth-first"],
    "seen_filter": ["exact", "bloom"],
    "search_index": ["auto", "always", "on-demand"],
    "log_format": ["text", "json"],
    "log_level": ["debug", "info", "warning", "error"],
}


@pytest.fixture(scope="module")
def surface(tmp_path_factory):
    paths = {path for commit in RELEASES for path in snapshot(commit, "python_surface")["names"]}
    return PRESENT.report("python_surface", ROOT, *paths, cwd=tmp_path_factory.mktemp("surface"))


@pytest.mark.parametrize(("commit", "part"), PARTS)
def test_nothing_released_is_removed_or_changed(surface, commit, part):
    assert_kept(snapshot(commit, "python_surface")[part], surface[part], agree)


@pytest.mark.parametrize("commit", RELEASES)
def test_every_released_setting_is_a_keyword_that_takes_its_released_values(commit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    defaults = snapshot(commit, "running_surface")["settings"]
    for settings in (defaults, *({name: value} for name, values in CHOICES.items() for value in values)):
        Crawler(**settings).close()  # it refuses a name or value that it does not know
    assert list(tmp_path.iterdir()) == []


def test_every_import_in_the_present_manual_resolves():
    shown, broken = manual.imports_shown(ROOT), []
    for file, path in shown:
        try:
            pkgutil.resolve_name(path)
        except (ImportError, AttributeError) as error:
            broken.append(f"{file} shows {path}: {error}")
    assert ("README.md", "longline.Crawler") in shown
    assert broken == []
