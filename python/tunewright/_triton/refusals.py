"""A winner that the driver will not launch."""

from triton import Config

from tunewright._triton.state import Key, State


def withdraw(state: State, key: Key, config: Config, error: Exception) -> bool:
    """Gives a winner up if `error` is the driver's refusal to launch it, and says if it did."""
    with state.lock:
        is_winner = key in state.kernel.cache and config is not state.baselines.get(key, config)
        if not (is_winner and str(error).startswith("Triton Error [")):
            return False
        del state.kernel.cache[key]
        state.refused.add(key)
        state.warn([f"the winner ({config}) does not launch: {error}"])
        return True


def reinstate(state: State, key: Key) -> None:
    """The baseline was refused too, so the fault was the call's. The next one reads the store."""
    with state.lock:
        if key in state.refused:
            for keys in (state.refused, state.failed_once, state.withheld):
                keys.discard(key)
            for table in (state.kernel.cache, state.frozen_misses):
                table.pop(key, None)
