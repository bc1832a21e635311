from collections.abc import Callable, Sequence
from typing import Any, Literal, final

from typing_extensions import disjoint_base

__all__ = [
    "Arena",
    "Buckets",
    "Dispatcher",
    "Found",
    "Gpu",
    "LastCalls",
    "Outcome",
    "Prepared",
    "Route",
    "Session",
    "Space",
    "Winners",
    "Work",
    "__version__",
    "alignment_of",
    "can_launch",
    "check_numerics",
    "check_strategy",
    "count",
    "current_mode",
    "follow_autograd",
    "gpus",
    "keeps_order",
    "learn_torch",
    "main",
    "other_use",
    "pool_allocation",
    "preload",
    "rank_tiles",
    "read_kernels",
    "satisfy",
    "seconds_in",
    "serve",
    "shared_winners",
    "stats",
    "swap_mode",
    "take_in",
    "tune",
    "tune_in_process",
    "tune_own_command",
]

__version__: str

@disjoint_base
class LastCalls:
    config: Any
    def clear(self) -> None: ...

@disjoint_base
class Dispatcher:
    best_config: Any
    nargs: dict[str, Any] | None
    def __new__(cls, *args: Any, last_calls: LastCalls | None = None, **kwargs: Any) -> Any: ...
    def __getitem__(self, grid: Any, /) -> Callable[..., Any]: ...
    def run(self, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any: ...
    def _origin(self) -> str | None: ...
    def _forget(self, redirected: bool) -> None: ...
    def _prepare(
        self, config: Any, args: tuple[Any, ...], grid: Any, kwargs: dict[str, Any]
    ) -> Prepared | None: ...

@final
class Route:
    def __new__(cls, spec: object) -> Route: ...

@final
class Prepared:
    @property
    def kernel(self) -> Any: ...

@final
class Arena:
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...

@final
class Buckets:
    def __new__(cls, edges: Any) -> Buckets: ...
    @property
    def is_pow2(self) -> bool: ...
    def name_of(self, value: int) -> str: ...

@final
class Gpu:
    @staticmethod
    def on(stream: int, helper: Sequence[str]) -> Gpu | None: ...
    def free_memory(self) -> int: ...
    def is_capturing(self) -> bool: ...

@final
class Space:
    @staticmethod
    def grid(
        parameters: Sequence[tuple[str, Sequence[Any]]], constraints: Sequence[str]
    ) -> Space: ...
    @staticmethod
    def listed(rows: Sequence[dict[str, Any]]) -> Space: ...
    def paths(self, limit: int) -> list[list[int]] | None: ...

@final
class Work:
    def __new__(
        cls,
        shapes: Sequence[Sequence[int]],
        integers: Sequence[int],
        constants: Sequence[str],
        programs: int | None,
        options: Sequence[str],
        is_any_size: bool,
    ) -> Work: ...
    @property
    def is_empty(self) -> bool: ...
    @property
    def has_zero(self) -> bool: ...

@final
class Winners:
    def __new__(cls) -> Winners: ...
    def serving(
        self, space: Space, work: Work, may_check: bool
    ) -> tuple[list[int], list[int]] | None: ...
    def any(self, space: Space) -> list[int] | None: ...

@final
class Outcome:
    source: Literal["search", "store", "memory", "untuned", "failed", "unbuildable"]
    serving: list[int] | None
    winner: list[int] | None
    baseline: list[int] | None
    held_to: str | None
    timings: list[tuple[list[int], list[float]]]
    failures: list[tuple[list[int], str]]
    warnings: list[str]
    notes: list[str]
    may_retry: bool
    is_empty: bool

_Costs = tuple[int, int, float, float]

@final
class Session:
    @staticmethod
    def applying(design: Sequence[tuple[str, str | int]]) -> Session: ...
    @staticmethod
    def from_env() -> Session: ...
    @property
    def role(self) -> Literal["off", "candidate", "enumerating", "applying"]: ...
    @property
    def misfit(self) -> tuple[int, str] | None: ...
    def decide(
        self,
        point: str,
        plans: Sequence[tuple[str | None, str | None, _Costs | None]],
        default: int,
        roofline: tuple[int, bool] | None,
    ) -> int: ...
    def branch(self, fork: Callable[[], int]) -> int | None: ...
    def finish(self) -> None: ...
    def leave(self) -> None: ...

@final
class Found:
    trials: int
    design: list[tuple[str, str | int]]
    verdict: Literal["improvement", "regression", "no_change"]
    improvement_percent: float
    failures: list[str]

def alignment_of(value: int) -> str: ...
def can_launch() -> bool: ...
def check_strategy(name: str) -> str: ...
def check_numerics(name: str) -> str: ...
def count(name: str) -> None: ...
def current_mode(is_opt_in: bool = False) -> tuple[str, bool]: ...
def follow_autograd(forward_mode: Callable[[], str | None]) -> None: ...
def gpus() -> list[tuple[str, str, int]]: ...
def keeps_order(kernel: object, baseline: object) -> str | None: ...
def learn_torch(tensor: type, parameter: type, probe: object) -> None: ...
def main(args: Sequence[str]) -> int: ...
def other_use(uuid: str, known: int) -> str | None: ...
def pool_allocation(address: int) -> tuple[int, int] | None: ...
def preload() -> tuple[int, str | None]: ...
def rank_tiles(
    problem: Sequence[int], tiles: Sequence[Sequence[int]], units: int, shared_bytes: int
) -> list[tuple[int, _Costs]]: ...
def read_kernels(path: str, known: Sequence[str]) -> str: ...
def satisfy(rows: Sequence[dict[str, Any]], constraints: Sequence[str]) -> list[bool]: ...
def seconds_in(text: str) -> float: ...
def serve(uuid: str) -> None: ...
def shared_winners() -> list[str]: ...
def stats() -> list[tuple[str, int]]: ...
def swap_mode(name: str | None) -> str | None: ...
def take_in(record: str) -> bool: ...
def tune(
    session: object, space: Space, request: object, work: Work, winners: Winners
) -> Outcome: ...
def tune_in_process(trials: object, request: object) -> tuple[Found | None, str | None]: ...
def tune_own_command(request: object) -> Found | None: ...
