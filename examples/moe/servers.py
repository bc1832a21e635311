"""How each server runs a fused MoE with a config of ours, and where it looks for its tables.

They are imported by name, so that winners depend on their release and not on their code. In a
source checkout tunewright would follow that, and find other constants once it has run.
"""

from dataclasses import dataclass
from importlib import import_module

from layer import Layer


@dataclass(frozen=True)
class Vllm:
    layer: Layer

    module = "vllm.model_executor.layers.fused_moe"
    variable = "VLLM_TUNED_CONFIG_FOLDER"
    has_down_table = False
    may_use_tma = False

    def start(self):
        """Gives its release, and its table's path in the folder that `variable` names."""
        name = import_module(self.module).get_config_file_name(*_name_parts(self.layer))
        return import_module("vllm").__version__, name

    def run(self, x, weights, routings, config):
        moe, w1, w2, more = import_module(self.module), weights["w1"], weights["w2"], {}
        if self.layer.is_float8:
            more["quant_config"] = moe.config.fp8_w8a8_moe_quant_config(
                weights["w1_scale"], weights["w2_scale"], block_shape=list(self.layer.block) or None
            )
        # vLLM's block is not ended by an exception, so it is kept from seeing one.
        override = moe.override_config(config)
        override.__enter__()
        try:
            return [moe.fused_experts(x, w1, w2, *routing, **more) for routing in routings]
        finally:
            override.__exit__(None, None, None)


@dataclass(frozen=True)
class Sglang:
    layer: Layer

    module = "sglang.srt.layers.moe.moe_runner"
    variable = "SGLANG_MOE_CONFIG_DIR"
    # Its second product, the down projection, may have a config of its own.
    has_down_table = True

    @property
    def may_use_tma(self):
        """Its kernel refuses that for float8 weights with one scale for each expert."""
        return not self.layer.is_float8 or bool(self.layer.block)

    def start(self):
        # Its kernels read the settings of a running server.
        context = import_module("sglang.srt.runtime_context")
        context.get_context().override_server_args().install()
        context.get_parallel().override_permanently(tp_group=None)
        moe = import_module(f"{self.module}.triton_utils")
        folder = "configs/triton_" + import_module("triton").__version__.replace(".", "_")
        name = moe.get_config_file_name(*_name_parts(self.layer))
        return import_module("sglang").__version__, f"{folder}/{name}"

    def run(self, x, weights, routings, config, down_config=None):
        runner, count = import_module(self.module), self.layer.experts
        moe, settings = runner.triton_utils, runner.MoeRunnerConfig(count, count, inplace=False)
        more = {"use_fp8_w8a8": self.layer.is_float8, "block_shape": list(self.layer.block) or None}
        more |= weights | {"moe_runner_config": settings}
        with moe.override_config(config, down_config or config):
            return [moe.fused_experts(x, topk_output=(*each, None), **more) for each in routings]


SERVERS = {"vllm": Vllm, "sglang": Sglang}


def _name_parts(layer):
    dtype = "fp8_w8a8" if layer.is_float8 else None
    return layer.experts, layer.intermediate, dtype, list(layer.block)
