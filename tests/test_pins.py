from importlib.metadata import distributions
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name


def test_every_pin_installs_on_the_oldest_python_that_is_supported():
    """Debian 12 has 3.11.2, and `make crawl` installs the pins."""
    lines = (Path(__file__).parents[1] / "constraints.txt").read_text().splitlines()
    pinned = {canonicalize_name(line.partition("==")[0]) for line in lines if "==" in line}
    wants = {canonicalize_name(one.name): one.metadata.get("Requires-Python", "") for one in distributions()}
    assert pinned & wants.keys()
    assert [name for name in pinned & wants.keys() if "3.11.0" not in SpecifierSet(wants[name])] == []
