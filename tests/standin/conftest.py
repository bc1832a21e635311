import pytest

from standin.recorder import Recorder


@pytest.fixture(autouse=True)
def driver():
    return Recorder()
