import ctypes

import pytest
import torch

from standin.recorder import Recorder


@pytest.fixture(autouse=True)
def driver():
    return Recorder()


@pytest.fixture
def copies(monkeypatch):
    """Lets host tensors be copied as device tensors are."""
    from tunewright._triton.session import TuningSession

    def tensors(session, indirect, tensors=TuningSession.tensors):
        found = tensors(session, indirect)
        for facts in found:
            facts.movable = True
        return found

    def adopt(_, arena):
        interface = arena.__cuda_array_interface__
        memory = (ctypes.c_uint8 * interface["shape"][0]).from_address(interface["data"][0])
        memory.arena = arena
        return torch.frombuffer(memory, dtype=torch.uint8)

    monkeypatch.setattr(TuningSession, "tensors", tensors)
    monkeypatch.setattr(TuningSession, "adopt", adopt)
