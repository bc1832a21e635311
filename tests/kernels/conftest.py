import pytest


def pytest_generate_tests(metafunc):
    on_gpu = metafunc.config.getoption("device") == "gpu"
    metafunc.parametrize("backend", ["auto", "torch"] if on_gpu else ["auto"], indirect=True)


@pytest.fixture(autouse=True)
def backend(request, monkeypatch):
    """On a GPU every test also takes the route that other vendors' GPUs take."""
    monkeypatch.setenv("TUNEWRIGHT_BACKEND", request.param)
    return request.param
