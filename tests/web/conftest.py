import pytest
from web.rig import serving


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served")) as served:
        yield served


@pytest.fixture
def api(served):
    with served.client() as client:
        yield client


@pytest.fixture
def site(served):
    return served.site()
