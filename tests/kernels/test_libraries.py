"""Libraries from PyPI, unmodified."""

import torch
import triton

import tunewright


def test_lions_update_is_applied_once_though_it_is_tuned(device, counted):
    from lion_pytorch.triton import update_fn_kernel

    update_fn_kernel.cache.clear()
    weights, gradient, momentum = torch.randn(3, 1500, device=device)
    direction = (0.9 * momentum + 0.1 * gradient).sign()
    expected = [weights * (1 - 0.1 * 0.5) - 0.1 * direction, 0.99 * momentum + 0.01 * gradient]
    with tunewright.patch():
        launch = update_fn_kernel[lambda meta: (triton.cdiv(1500, meta["BLOCK_SIZE"]),)]
        launch(weights, gradient, momentum, 0.1, 0.5, 0.9, 0.99, 1500)
    torch.testing.assert_close([weights, momentum], expected)
    assert (counted("tunings"), counted("trials")) == (1, 2)


def test_an_op_of_fla_is_tuned_by_a_script_that_knows_nothing_of_it(script, device, store):
    start = script(f"""
        import torch
        from fla.ops.utils.cumsum import chunk_local_cumsum_scalar

        x = torch.randn(1, 64, 2, device="{device}")
        expected = x.view(1, 4, 16, 2).cumsum(2).view_as(x)
        torch.testing.assert_close(chunk_local_cumsum_scalar(x, 16), expected)
    """)
    assert start(through=["-m", "tunewright", "run"]).wait() == 0
    (path,) = store.rglob("*.json")
    assert "chunk_local_cumsum_scalar_kernel" in path.read_text()
