"""The kernels to mutate, each with a small workload that launches it.

Sizes are ragged, so that masks and tails matter. Libraries are imported in the workers, since some
of them touch CUDA. The slowest cases come first.
"""

import torch
import torch.nn.functional as F
from triton import knobs

DEVICE = "cpu" if knobs.runtime.interpret else "cuda"

# The interpreter has no arithmetic in bfloat16.
HALF = torch.float16 if knobs.runtime.interpret else torch.bfloat16

CASES = {}


def case(function):
    """It gives the kernel or its name, and the workload."""
    CASES[function.__name__.replace("_", ".", 1)] = function
    return function


def randn(*shape, scale=1.0, mean=0.0, dtype=HALF):
    """Drawn on the host, so that every device gets the same values."""
    return (torch.randn(shape) * scale + mean).to(dtype).to(DEVICE)


def randn32(*shape, **how):
    return randn(*shape, **how, dtype=torch.float32)


def randint(high, *shape):
    return torch.randint(high, shape).to(DEVICE)


def log_gates(*shape):
    return F.logsigmoid(torch.randn(shape) + 4).to(DEVICE)


@case
def fla_gla_scores():
    from fla.ops.gla.chunk import chunk_gla_fwd_intra_gk

    q, k, g = randn(2, 150, 3, 56), randn(2, 150, 3, 56), log_gates(2, 150, 3, 56).cumsum(1)
    name = "chunk_gla_fwd_A_kernel_intra_sub_intra"
    return name, lambda: chunk_gla_fwd_intra_gk(q, k, g, scale=56**-0.5)


@case
def fla_hgrn():
    from fla.ops.hgrn import chunk_hgrn

    x, g = randn(2, 421, 200), log_gates(2, 421, 200)
    return "chunk_hgrn_fwd_kernel_o", lambda: chunk_hgrn(x, g)


@case
def fla_logsumexp():
    from fla.ops.utils.logsumexp import logsumexp_fwd

    return "logsumexp_fwd_kernel", lambda: logsumexp_fwd(randn(37, 3001, scale=2))


@case
def fla_cumsum():
    from fla.ops.utils.cumsum import chunk_local_cumsum_scalar

    g = log_gates(2, 333, 5)
    return "chunk_local_cumsum_scalar_kernel", lambda: chunk_local_cumsum_scalar(g, 64)


@case
def ops_attention():
    from tunewright.ops import _attention_kernels, attention

    q, k, v = (randn(1, heads, 203, 48) for heads in (4, 2, 2))
    return _attention_kernels.FORWARD, lambda: attention(q, k, v)


@case
def torchao_fp8_columns():
    from torchao.prototype.moe_training.kernels import triton_fp8_colwise_3d_scale_and_cast as cast

    weights = randn(3, 208, 336, scale=0.02).mT
    return "_triton_fp8_colwise_3d_scale_and_cast_kernel", lambda: cast(weights)


@case
def torchao_fp8_scales():
    from torchao.prototype.moe_training.kernels import triton_fp8_rowwise_3d_transpose_rhs as cast

    weights = randn(3, 336, 208, scale=0.02).mT
    return "_triton_fp8_rowwise_3d_transpose_scales_rhs_kernel", lambda: cast(weights)


@case
def torchao_fp8_rows():
    from torchao.prototype.moe_training.kernels import triton_fp8_rowwise_2d_scale_and_cast as cast

    return "_triton_fp8_rowwise_2d_fused_scale_and_cast_kernel", lambda: cast(randn(67, 1003))


@case
def torchao_hadamard():
    from torchao.prototype.attention.quantization import triton_hadamard_utils as hadamard

    x = randn(2, 4, 101, 256)
    return "_inverse_hadamard_kernel", lambda: hadamard.inverse_hadamard_transform(x, 8)


@case
def mamba_bmm():
    from mamba_ssm.ops.triton.ssd_bmm import _bmm_chunk_fwd

    a, b = randn(2, 300, 1, 104), randn(2, 300, 1, 104)
    return "_bmm_chunk_fwd_kernel", lambda: _bmm_chunk_fwd(a, b, 128, output_dtype=torch.float32)


@case
def mamba_cumsum_backward():
    from mamba_ssm.ops.triton.ssd_chunk_state import _chunk_cumsum_bwd

    grads, dt = (randn32(2, 21, 5, 64), randn32(2, 21, 5, 64)), randn(2, 300, 21, scale=0.5)
    decay, bias = -randn32(21).exp(), randn32(21, mean=-3)
    return "_chunk_cumsum_bwd_kernel", lambda: _chunk_cumsum_bwd(*grads, dt, decay, bias, True)


@case
def mamba_state_passing_backward():
    from mamba_ssm.ops.triton.ssd_state_passing import _state_passing_bwd

    states, decay, grad = randn32(2, 5, 3, 1000), -randn32(2, 3, 5).abs(), randn(2, 5, 3, 1000)
    return "_state_passing_bwd_kernel", lambda: _state_passing_bwd(states, decay, grad)


@case
def mamba_state_update():
    from mamba_ssm.ops.triton.selective_state_update import selective_state_update

    state, decay = randn32(3, 4, 50, 24), -randn32(4, 50, 24).exp()
    x, dt, z = (randn(3, 4, 50) for _ in range(3))
    b, c, skip, bias = randn(3, 1, 24), randn(3, 1, 24), randn32(4, 50), randn32(4, 50, mean=-4)
    given = state, x, dt, decay, b, c, skip, z, bias
    return "_selective_scan_update_kernel", lambda: selective_state_update(*given, dt_softplus=True)


@case
def liger_cross_entropy():
    """In place, and with an argmax."""
    from liger_kernel.ops.cross_entropy import cross_entropy_forward

    logits, tokens = randn(61, 5003, scale=2).requires_grad_(), randint(5003, 61)
    tokens[7] = -100
    given = logits, tokens, None, -100, 0.0, 0.0, "mean", None, False
    name = "liger_cross_entropy_kernel"
    return name, lambda: cross_entropy_forward(*given, return_predicted_tokens=True)


@case
def liger_embedding_backward():
    """Atomics in bfloat16."""
    from liger_kernel.ops.experimental.embedding import LigerEmbeddingFunction

    table, ids, grad = randn(211, 56).requires_grad_(), randint(211, 601), randn(601, 56)
    name = "embedding_backward_kernel"
    return name, lambda: LigerEmbeddingFunction.apply(table, ids).backward(grad)


@case
def liger_dyt_backward():
    """Partial sums, whose layout follows the config."""
    from liger_kernel.ops.dyt import liger_dyt_bwd

    grad, x, alpha = randn(150, 2200), randn(150, 2200), randn(1, scale=0, mean=0.5)
    return "_dyt_bwd_kernel", lambda: liger_dyt_bwd(grad, x, alpha, randn(2200), randn(2200))


@case
def liger_softmax_backward():
    from liger_kernel.ops.softmax import _softmax_backward

    grad, y = randn(61, 2500), randn32(61, 2500).softmax(-1).to(HALF)
    name = "_softmax_multi_block_backward_kernel"
    return name, lambda: _softmax_backward(grad, y, 1024, 4, multi_block_launch=True)


@case
def liger_layer_norm():
    from liger_kernel.ops.layer_norm import layer_norm_forward

    x, weight, bias = randn(67, 1003), randn(1003, scale=0.1, mean=1), randn(1003, scale=0.1)
    return "_layer_norm_forward_kernel", lambda: layer_norm_forward(x, weight, bias, 1e-5)


@case
def liger_rope():
    """In place."""
    from liger_kernel.ops.rope import rope_forward

    q, k = (randn(2, 37, heads, 80).transpose(1, 2) for heads in (6, 3))
    angles = randn(1, 37, 40).repeat(1, 1, 2)
    return "_triton_rope", lambda: rope_forward(q, k, angles.cos(), angles.sin())


@case
def ops_matmul():
    from tunewright.ops import _matmul_kernels, matmul

    return _matmul_kernels.FORWARD, lambda: matmul(randn(203, 1032), randn(1032, 328, scale=0.03))


@case
def ops_log_probs():
    from tunewright.ops import _log_probs_kernels, log_probs

    logits, tokens = randn(19, 20011, scale=2), randint(20011, 19)
    return _log_probs_kernels.FORWARD, lambda: log_probs(logits, tokens)


@case
def ops_rms_norm():
    from tunewright.ops import _rms_norm, rms_norm

    return _rms_norm.FORWARD, lambda: rms_norm(randn32(67, 1003), randn32(1003))


@case
def ops_rms_norm_backward():
    from tunewright.ops import _rms_norm, rms_norm

    x, weight, grad = randn(67, 1003).requires_grad_(), randn(1003), randn(67, 1003)
    return _rms_norm.BACKWARD, lambda: rms_norm(x, weight).backward(grad)


@case
def ops_swiglu():
    from tunewright.ops import _activations, swiglu

    return _activations.SWIGLU_FORWARD, lambda: swiglu(randn(67, 1003), randn(67, 1003))


@case
def ops_policy_terms():
    from tunewright.ops import _policy, policy_terms

    new, old, reference = (randn32(13, 1003, scale=0.1, mean=-2) for _ in range(3))
    return _policy.FORWARD, lambda: policy_terms(new, old, reference, randint(8, 13, 1003) > 0)
