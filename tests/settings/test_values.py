from datetime import timedelta

import pytest

from longline import UsageError
from longline.core.durations import seconds_of
from longline.core.settings.values import convert


@pytest.mark.parametrize(
    ("given", "seconds"),
    [("90", 90), ("10m", 600), ("1.5h", 5400), ("7d", 604_800), (timedelta(minutes=2), 120), (0, 0)],
)
def test_durations(given, seconds):
    assert seconds_of(given, "--max-age") == seconds


@pytest.mark.parametrize("given", ["", "soon", "-1", "nan", -5])
def test_a_bad_duration_names_its_flag(given):
    with pytest.raises(UsageError, match="--max-age"):
        seconds_of(given, "--max-age")


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("delay", ".5", 0.5),
        ("near_duplicates", "off", False),
        ("allow_networks", "10.0.0.0/8, ::1", ("10.0.0.0/8", "::1")),
        ("host_headers", '{"a.test": {"X-Key": "1"}}', {"a.test": {"X-Key": "1"}}),
        ("contact", "", None),
    ],
)
def test_text_becomes_the_type_of_the_setting(key, text, value):
    assert convert(key, text, "--set") == value


@pytest.mark.parametrize(
    ("key", "text"),
    [("delay", "nan"), ("max_tries", "0"), ("extractor", "best"), ("contact", "a\r\nb"), ("allow_networks", "lan")],
)
def test_a_bad_value_names_its_key_and_source(key, text):
    with pytest.raises(UsageError, match=f"for {key} in longline.toml"):
        convert(key, text, "longline.toml")


def test_a_secret_is_not_repeated_in_an_error():
    with pytest.raises(UsageError) as refused:
        convert("proxy", "socks5://me:secret@a.test", "--set")
    assert "secret" not in str(refused.value)
