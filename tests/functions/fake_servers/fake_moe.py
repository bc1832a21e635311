"""What the fake servers share: a MoE whose time and rightness follow from its config."""

import json
import os

from functions.clock import spend


def cost(config):
    """The example's baseline is the slowest, and the wrong configs are the fastest."""
    slow = {"BLOCK_SIZE_N": 128, "BLOCK_SIZE_K": 128, "num_warps": 4, "num_stages": 3}
    return 1 + is_right(config) * (1 + len(slow.items() & config.items()))


def is_right(config):
    return config["GROUP_SIZE_M"] == 1


def run(x, *configs):
    with open(os.environ["FAKE_MOE_LOG"], "a") as log:
        print(json.dumps([os.getpid(), len(x), configs]), file=log)
    spend(sum(map(cost, configs)))
    return 2 * x if all(map(is_right, configs)) else -x
