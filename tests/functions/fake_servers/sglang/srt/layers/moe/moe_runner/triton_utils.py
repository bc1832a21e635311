import contextlib

import fake_moe

_configs = []

# The real one has a constant that changes too.
HAS_RUN = False


def get_config_file_name(experts, size, dtype, block):
    return f"E={experts},N={size},{dtype},{block}.json"


@contextlib.contextmanager
def override_config(config, down_config):
    _configs[:] = [config, down_config]
    yield


def fused_experts(x, *, w1, w1_scale, use_fp8_w8a8, block_shape, **_):
    global HAS_RUN
    HAS_RUN = True
    assert (w1.itemsize, use_fp8_w8a8) == (1, True)
    assert w1_scale.shape == (len(w1), w1.shape[1] // block_shape[0], w1.shape[2] // block_shape[1])
    return fake_moe.run(x, *_configs)
