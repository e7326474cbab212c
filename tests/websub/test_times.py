import pytest

from longline.core.errors import UsageError
from longline.core.settings.values import convert
from longline.pipeline.websub.subscription import DAY, renewal_wait, retry_wait


@pytest.mark.parametrize(("lease", "wait"), [(0.1, 0.5), (1, 0.5), (4, 2), (DAY, DAY / 2), (10 * DAY, 9 * DAY)])
def test_renewal_comes_before_expiry(lease, wait):
    assert renewal_wait(lease) == wait


def test_retries_double_up_to_a_day_and_hurry_while_a_lease_lasts():
    assert all(2**tries <= retry_wait(tries) <= 1.25 * 2**tries for tries in range(1, 16))
    assert retry_wait(10**6) == DAY
    assert retry_wait(10, 3600, lease_left=8) == 4
    assert retry_wait(1, 3600, lease_left=-5) >= 3600


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("callback_url", url) for url in ("a.test", "https://", "https://a.test/?q", "https://me:pw@a.test/")),
        ("serve_address", ""),
        ("serve_address", "a.test"),
    ],
)
def test_bad_settings_are_refused(key, value):
    with pytest.raises(UsageError, match=key):
        convert(key, value, "--set")
