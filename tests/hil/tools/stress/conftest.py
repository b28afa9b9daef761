import pytest

from hil.tools.stress.campaign import stress
from support import planted


@pytest.fixture(scope="session")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("found")
    path = planted.write(folder, planted.OFTEN_BROKEN, '"behaviour.fault" = ["", ""]')
    return path, stress(path, runs=12, jobs=1, out=folder / "out")
