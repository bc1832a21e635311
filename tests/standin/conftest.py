import ctypes

import pytest
import torch

from standin.recorder import Recorder


@pytest.fixture(autouse=True)
def driver():
    return Recorder()


@pytest.fixture
def copies(monkeypatch):
    let_host_tensors_be_copied(monkeypatch.setattr)


def let_host_tensors_be_copied(replace):
    """They are then copied as device tensors are."""
    from tunewright._triton.session import TuningSession

    def adopt(_, arena):
        interface = arena.__cuda_array_interface__
        memory = (ctypes.c_uint8 * interface["shape"][0]).from_address(interface["data"][0])
        memory.arena = arena
        return torch.frombuffer(memory, dtype=torch.uint8)

    replace(TuningSession, "_is_here", lambda *_: True)
    replace(TuningSession, "adopt", adopt)
