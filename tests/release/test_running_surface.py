"""The settings, tasks, queues, reasons, fields, routes and metrics of every release are still there."""

import pytest
from release.compatibility import assert_kept
from release.installations import PRESENT, RELEASES
from release.record import snapshot

PARTS = [(commit, part) for commit in RELEASES for part in snapshot(commit, "running_surface")]


@pytest.fixture(scope="module")
def surface(tmp_path_factory):
    return PRESENT.report("running_surface", cwd=tmp_path_factory.mktemp("surface"))


@pytest.mark.parametrize(("commit", "part"), PARTS)
def test_nothing_released_is_removed_or_changed(surface, commit, part):
    assert_kept(snapshot(commit, "running_surface")[part], surface[part])
