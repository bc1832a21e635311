import pytest
import torch


def pytest_generate_tests(metafunc):
    on_gpu = metafunc.config.getoption("device") == "gpu"
    metafunc.parametrize("backend", ["auto", "torch"] if on_gpu else ["auto"], indirect=True)


@pytest.fixture(autouse=True)
def backend(request, monkeypatch):
    """On a GPU every test also takes the route that other vendors' GPUs take."""
    monkeypatch.setenv("TUNEWRIGHT_BACKEND", request.param)
    return request.param


@pytest.fixture
def block_of(device):
    """Calls a kernel, checks its output, and gives the block size that it used."""

    def call(kernel, n=128):
        x = torch.zeros(128, device=device)
        kernel[lambda meta: (128 // meta["BLOCK"],)](x, x, n)
        assert x.tolist() == [1] * 128
        return kernel.best_config.kwargs["BLOCK"]

    return call
