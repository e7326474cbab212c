import pytest

from longline import UsageError
from longline.content.seeds.seed_arguments import given_host, whole_host


@pytest.mark.parametrize("read", [given_host, whole_host])
def test_a_host_is_read_alike_for_rules_and_filters(read):
    assert [read(typed) for typed in ("A.test", "https://a.test/", "::1")] == ["a.test", "a.test", "::1"]


@pytest.mark.parametrize("read", [given_host, whole_host])
def test_the_error_for_a_bad_host_shows_no_password(read):
    with pytest.raises(UsageError, match="bad host") as refusal:
        read("http://me:secret@a b/")
    assert "secret" not in str(refusal.value)
