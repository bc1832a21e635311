"""The values that a call's key names, and the buckets that they fall in."""

from typing import Any

from tunewright import _native
from tunewright._triton import naming, tensors
from tunewright._triton.state import KernelState

# After this many tunings that differ in one value of the key, the user is told of buckets.
_MANY_TUNINGS = 10


def exact_texts(state: KernelState, named: dict[str, Any]) -> dict[str, str]:
    names = [name for name in state.kernel.keys if name in named]
    return {name: naming.key_text(naming.key_part(named[name])) for name in names}


def bucketed_texts(state: KernelState, named: dict[str, Any]) -> dict[str, str]:
    texts = exact_texts(state, named)
    for name, rule in state.settings.buckets.items():
        if name not in texts:
            continue
        value = named[name]
        is_size = isinstance(value, int) and -(2**63) <= value < 2**64
        if not isinstance(rule, _native.Buckets):
            part = naming.key_part(bucket := rule(value))
            if part is naming.UNKEYABLE:
                raise ValueError(f"buckets[{name!r}] gave {bucket!r}, which cannot be in a key")
            texts[name] = f"in {naming.key_text(part)}"
        elif is_size:
            texts[name] = rule.name_of(value)
        if is_size:
            texts[name] += f", {_native.alignment_of(value)}"
    return texts


def code_texts(state: KernelState, named: dict[str, Any]) -> dict[str, str]:
    """The compiler's options and the kernels that a call passes, which are as good as source."""
    parameters = {*state.kernel.arg_names, "grid", "warmup"}
    texts = {name: str(naming.plain(v)) for name, v in named.items() if name not in parameters}
    for label, value in tensors.by_label(named).items():
        if naming.is_kernel(value):
            texts[label] = str(naming.plain(value))
    return texts


def complaints(state: KernelState) -> list[str]:
    unknown = [name for name in state.kernel.keys if name not in state.kernel.arg_names]
    return [f"the key names `{name}`, which is not an argument and is ignored" for name in unknown]


def note_tuning(state: KernelState, keyed: dict[str, str]) -> list[str]:
    """Gives a warning once, when a value of the key has kept changing."""
    seen = state.tuned_values
    has_advised = any(len(values) >= _MANY_TUNINGS for values in seen.values())
    if has_advised or not state.settings.advises_buckets:
        return []
    for name, text in keyed.items():
        if name not in state.settings.buckets:
            seen[name].add(text)
    restless = [name for name, values in seen.items() if len(values) >= _MANY_TUNINGS]
    return [
        f"it has been tuned for {_MANY_TUNINGS} values of `{name}`, and each new one tunes it "
        f'again; to share one tuning among near values, pass buckets={{"{name}": "pow2"}} to '
        f"tunewright.autotune or tunewright.patch, or --bucket {name}=pow2 to tunewright run"
        for name in restless[:1]
    ]
