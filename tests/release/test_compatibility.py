"""The guards of a release allow what only adds, and nothing else."""

import pytest
from release.compatibility import losses
from release.installations import _require_libraries, install
from release.signatures import takes_every_call_of


@pytest.mark.parametrize(
    ("old", "new", "fits"),
    [
        ("(a, b=1)", "(a, b=1, c=2, *, d=3, **more)", True),
        ("(a, *, b=1, c=2)", "(a, c=2, b=1)", True),
        ("(a)", "(a=1)", True),
        ("(a, /)", "(b)", True),
        ("(*, a=...)", "(*, a=None)", True),
        ("(a, b=1)", "(a)", False),
        ("(a, b=1)", "(a, b=2)", False),
        ("(a, b=1)", "(a, b)", False),
        ("(a, b=1)", "(a, c=1)", False),
        ("(a, b=1)", "(a, *, b=1)", False),
        ("(a, b=1)", "(a, c=0, b=1)", False),
        ("(a)", "(a, /)", False),
        ("(a)", "(a, *, b)", False),
        ("(*, a=...)", "(*, a)", False),
        ("(a, **more)", "(a)", False),
        ("(*more)", "(a=None, *more)", False),
    ],
)
def test_a_signature_may_only_take_more(old, new, fits):
    assert takes_every_call_of(old, new) is fits


def test_a_field_may_be_added_at_any_depth_but_a_row_may_not():
    released = {"rows": [{"url": "a"}]}
    assert losses(released, {"rows": [{"url": "a", "new": 1}], "more": 2}) == []
    assert losses(released, {"rows": [{"url": "b"}]}) == ["rows[0] > url: was 'a', is 'b'"]
    assert losses(released, {"rows": [{}]}) == ["rows[0] > url: is gone"]
    assert len(losses(released, {"rows": [{"url": "a"}, {"url": "a"}]})) == 1


@pytest.mark.fast
def test_a_commit_that_the_clone_lacks_is_a_failure_that_names_the_cure(tmp_path):
    with pytest.raises(AssertionError, match="git fetch --unshallow"):
        install("0" * 40, tmp_path)


def test_a_library_that_only_a_release_needs_is_named():
    project = {"dependencies": ["celery[redis]>=5", "long-dropped>=1", "elsewhere; python_version < '3'"]}
    with pytest.raises(AssertionError, match=r"needs long-dropped>=1: .* `test` extra"):
        _require_libraries("abc", project)
