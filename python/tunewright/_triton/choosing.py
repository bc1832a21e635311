"""A call that the warm path has not met: by its key, or by its shape."""

from collections.abc import Hashable
from typing import Any

from triton import Config

from tunewright import _native
from tunewright._triton import tensors
from tunewright._triton.call import Call
from tunewright._triton.devices import Device
from tunewright._triton.search import Search
from tunewright._triton.state import Key, State

# A tuning that lacked memory is tried again once this much more is free.
_MORE_MEMORY = 128 << 20


def choose(
    state: State, key: Key, question: Hashable, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Config:
    mode, is_explicit = _native.current_mode(state.settings.is_opt_in)
    if mode == "tune" and not (state.settings.live or is_explicit):
        mode = "withheld"
    kernel, call = state.kernel, Call(state.kernel.arg_names, args, kwargs)
    with state.lock:
        state.follow_configs()
        search, state.source = Search(state, key, question, call), "fixed"
        try:
            config = _recall(state, key, question, search, mode)
            if config is not None:
                return config
            is_first = _begins(state, key, call)
            # Triton zeroes `reset_to_zero` on a key's first call, and programs come to rely on it.
            if is_first and not state.has_own_pre_hook():
                kernel.pre_hook(call.named(), reset_only=True)
            config = search.choose(mode)
            if is_first and state.has_own_pre_hook():
                kernel.nargs = call.positional()
                kernel.pre_hook({**call.named(), **config.all_kwargs()}, reset_only=True)
            return config
        finally:
            kernel.nargs = None


def _recall(state: State, key: Key, question: Hashable, search: Search, mode: str) -> Config | None:
    cache, table, known = state.kernel.cache, state.table_for(mode), state.known.get(key)
    if mode != "off" and key in cache:
        entry = cache[key]
        if known is None or known.entry != entry:
            # The program has put it there, or nothing is to be tuned.
            state.known.pop(key, None)
            state.source = "memory"
            return state.serve(question, entry, entry)
        known.entry = entry
        if config := search.recall(known, mode):
            return config
    elif mode != "off" and known is not None:
        # The program has cleared it, after which Triton starts over too.
        del state.known[key]
        state.served.clear()
        if key not in state.refused:
            state.started.discard(key)
    if table is not cache and key in table and (mode == "off" or key not in cache):
        return table[key]
    if mode == "tune" and key in state.short_of_memory:
        device, free, baseline = state.short_of_memory[key]
        if not device.is_capturing_by_now() and device.free_memory() < free + _MORE_MEMORY:
            return baseline
    return None


def _begins(state: State, key: Key, call: Call) -> bool:
    """Whether this is the key's first call that runs. A graph would zero at every replay."""
    if key in state.started or key in state.known or call.kwargs["warmup"]:
        return False
    if not (state.kernel.reset_to_zero or state.has_own_pre_hook()):
        return False
    if Device.of(state.kernel.fn, tensors.leaves(call.named())).is_capturing():
        return False
    state.started.add(key)
    return True
