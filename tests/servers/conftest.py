import shutil

import pytest
from servers.rig import processes, sql, wait_until

from longline.servers.private import PrivateServers


@pytest.fixture(scope="session")
def made_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    with PrivateServers(folder) as servers:
        sql(servers.database_url, "CREATE TABLE kept AS SELECT 'é' AS word")
    return folder


@pytest.fixture
def data(made_folder, tmp_path):
    """A copy of a data folder, which is quicker than a new one. Nothing may be left running on it."""
    folder = shutil.copytree(made_folder, tmp_path / "data")
    yield folder
    if folder.exists():
        wait_until(lambda: not processes(folder))
        shutil.rmtree(folder)
