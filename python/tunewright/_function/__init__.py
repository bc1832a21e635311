"""`tunewright.tunable`, which needs neither torch nor Triton."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tunewright import _native
from tunewright._settings import BucketRule, Settings, texts


def tunable(
    configs: Sequence[Mapping[str, Any]] | None = None,
    key: Sequence[str] = (),
    *,
    space: Mapping[str, Iterable[Any]] | None = None,
    constraints: Iterable[str] = (),
    buckets: Mapping[str, BucketRule] | None = None,
    strategy: str = "auto",
    trials: int | None = None,
    time: float | None = None,
    numerics: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    ignore: Iterable[str] = (),
) -> Callable[[Callable[..., Any]], _native.Tunable]:
    """Tunes some parameters of a function for each new key, and stores the winner for this device.

    Callers leave the tuned arguments out. A config is admitted if it returns what the baseline
    does, and changes the arguments in the same way. The function's `best_config` is the config of
    this thread's last call.

    Args:
        configs: Dicts of tuned arguments. The first is the baseline.
        key: The arguments whose values call for a tuning of their own. An array counts by its shape
            and dtype.
        space: In place of `configs`: the values of each parameter, the baseline's first.
        constraints: Python expressions over those names that a config must keep.

    The other arguments are those of `tunewright.autotune`.
    """
    # Every program that imports tunewright would otherwise pay for these.
    from tunewright._function.candidates import Candidates
    from tunewright._function.wrapper import Tunable

    settings = Settings.checked(
        space=space,
        constraints=constraints,
        buckets=buckets,
        strategy=strategy,
        trials=trials,
        time=time,
        numerics=numerics,
        rtol=rtol,
        atol=atol,
        ignore=ignore,
        origin="tunable",
    )
    candidates, names = Candidates(configs, settings), texts("key", key or ())
    return lambda function: Tunable.of(function, candidates, names, settings)
