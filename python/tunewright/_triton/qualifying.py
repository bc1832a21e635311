"""In `exact` mode, holds a winner to its baseline's arithmetic for each new class of call."""

from typing import Any

from triton import Config

from tunewright import _native
from tunewright._report import logger
from tunewright._triton import compiling
from tunewright._triton.call import Call
from tunewright._triton.layers import derived_names
from tunewright._triton.search import Search
from tunewright._triton.state import Key, State


def qualify(
    state: State, key: Key, winner: Config, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Config:
    """`winner`, if it keeps the baseline's arithmetic as both are compiled for this call."""
    call, kernel = Call(state.kernel.arg_names, args, kwargs), state.kernel.fn
    baseline = state.baselines.get(key) or Search(state, key, None, call).baseline()
    if winner == baseline:
        return winner
    state.baselines[key] = baseline
    if _is_as_searched(state, call, winner, baseline):
        return winner
    try:
        ours, theirs = (call.compiled(kernel, config) for config in (winner, baseline))
        ours.load()
        texts = (ours.texts(), theirs.texts())
    except Exception:
        # If it is the baseline that does not build, its launch will say why.
        return baseline
    pair = (texts[0].hash + texts[0].passed, texts[1].hash + texts[1].passed)
    if pair not in state.departures:
        state.departures[pair] = reason = _native.keeps_order(*texts)
        if reason is not None:
            logger.info("%s: the baseline serves this call: %s", state.name, reason)
    return winner if state.departures[pair] is None else baseline


def _is_as_searched(state: State, call: Call, winner: Config, baseline: Config) -> bool:
    """Whether both would compile as they did in the search, which needs neither compiled to tell.

    The baseline's hash stands for the winner's too, unless heuristics can tell the two apart.
    """
    if derived_names(state.kernel.fn):
        return False
    found = compiling.intercept(lambda: call.warm_up(state.kernel.fn, baseline))
    return (getattr(found, "hash", None), winner) in state.qualified
