import logging

import pytest


@pytest.fixture(scope="session")
def inductor_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("inductor")


@pytest.fixture
def inductor(inductor_folder, monkeypatch):
    """Inductor with its caches on, in a folder that the tests share, and quick to start."""
    import torch
    from torch._inductor import config

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(inductor_folder))
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")
    # Probing for vector instructions takes ten seconds.
    monkeypatch.setenv("TORCHINDUCTOR_VEC_ISA_OK", "0")
    # Otherwise pytest listens to this log, and torch spends seconds on filling it.
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "propagate", True)
    torch._dynamo.reset()
    with config.patch({"compile_threads": 1, "cpp.vec_isa_ok": False}):
        yield
