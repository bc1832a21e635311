import contextlib

import fake_moe

_configs = []


def get_config_file_name(experts, size, dtype, block):
    return f"E={experts},N={size},{dtype}.json"


@contextlib.contextmanager
def override_config(config):
    _configs[:] = [config]
    yield


def fused_experts(x, w1, w2, scores, ids):
    return fake_moe.run(x, *_configs)
