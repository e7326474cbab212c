from longline.state.db import locks


def test_no_two_jobs_share_an_advisory_lock():
    numbers = [number for name, number in vars(locks).items() if name.endswith("_LOCK")]
    assert len(set(numbers)) == len(numbers) > 1
