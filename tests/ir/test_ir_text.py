"""Which text stands for a compiled kernel."""

import gluon_kernels
import memory_kernels
import pytest
import torch
import triton
from triton.experimental import gluon
from triton.runtime.cache import get_override_manager

from tunewright._triton.ir import text_of

FLOATS = torch.empty(1)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))


def plain(**options):
    kernel = triton.jit(memory_kernels.scale.fn)
    return kernel.warmup(FLOATS, FLOATS, FLOATS, 5, grid=(1,), **options)


def specialized():
    return gluon.jit(gluon_kernels.specialized.fn).warmup(*[FLOATS] * 4, grid=(1,))


@pytest.mark.parametrize(("build", "stage"), [(plain, "ttir"), (specialized, "ttgir")])
def test_the_first_stage_is_given_even_if_only_the_binary_is_kept(
    build, stage, tmp_path, monkeypatch
):
    whole = build()
    assert text_of(whole) == whole.asm[stage]
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "binaries"))
    monkeypatch.setenv("TRITON_STORE_BINARY_ONLY", "1")
    fresh, cached = build(), build()
    assert stage not in fresh.asm
    assert text_of(fresh) == text_of(cached) == whole.asm[stage]


@pytest.mark.parametrize("by", ["option", "variable"])
@pytest.mark.parametrize("stage", ["ttir", "ttgir", "ptx"])
@pytest.mark.parametrize("only_binary", [False, True])
def test_the_stages_before_an_override_are_not_given(by, stage, only_binary, tmp_path, monkeypatch):
    original = plain()
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "overridden"))
    monkeypatch.setenv("TRITON_STORE_BINARY_ONLY", str(int(only_binary)))
    if by == "option":
        file = tmp_path / f"scale.{stage}"
        options = {"ir_override": str(file)}
    else:
        monkeypatch.setenv("TRITON_KERNEL_OVERRIDE", "1")
        monkeypatch.setenv("TRITON_OVERRIDE_DIR", str(tmp_path / "overrides"))
        file = tmp_path / get_override_manager(original.src.hash()).cache_dir / f"scale.{stage}"
        file.parent.mkdir(parents=True)
        options = {}
    file.write_text(original.asm[stage])
    kernel = plain(**options)
    assert text_of(kernel) == ("" if only_binary or stage == "ptx" else kernel.asm[stage])


def test_what_is_not_a_compiled_kernel_has_no_text():
    assert text_of(None) == ""
