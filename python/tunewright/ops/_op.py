"""An operator on one of its backends, and finding it by name."""

from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

from tunewright.ops._kernel import Kernel, Launch

P = ParamSpec("P")
R = TypeVar("R")

DEFAULT = "default"

_backends: dict[str, dict[str, "Op[..., Any]"]] = {}


class Op(Generic[P, R]):
    """An operator on one backend. `get_op` gives these."""

    name: str
    backend: str

    def __init__(
        self,
        function: Callable[P, R],
        name: str,
        backend: str,
        kernels: tuple[Kernel, ...],
        lacks: Callable[[], str | None],
    ) -> None:
        self.name, self.backend = name, backend
        self._function, self._kernels, self._lacks = function, kernels, lacks
        self.__doc__, self.__wrapped__ = function.__doc__, function

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    @property
    def batch_invariant(self) -> bool:
        """Whether a row's result is the same in every batch, tuned or not."""
        return self.backend == DEFAULT

    def launches(self) -> list[Launch]:
        """The latest launch of each of its kernels that has run, on any thread."""
        return [launch for kernel in self._kernels if (launch := kernel.latest()) is not None]

    def __repr__(self) -> str:
        return f"get_op({self.name!r}, backend={self.backend!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A module that holds an op can be copied and pickled."""
        return get_op, (self.name, self.backend)


def operator(
    name: str,
    *kernels: Kernel,
    backend: str = DEFAULT,
    lacks: Callable[[], str | None] = lambda: None,
) -> Callable[[Callable[P, R]], Op[P, R]]:
    """Registers a function. `lacks` names what this machine would need for it, if anything."""

    def register(function: Callable[P, R]) -> Op[P, R]:
        op = Op(function, name, backend, kernels, lacks)
        _backends.setdefault(name, {})[backend] = op
        return op

    return register


def get_op(name: str, backend: str = DEFAULT) -> Op[..., Any]:
    """The operator `name` on `backend`. No other backend ever runs in its place.

    Raises:
        ValueError: There is no such operator, or it has no such backend.
        RuntimeError: The backend cannot run on this machine.
    """
    if name not in _backends:
        raise ValueError(f"there is no op {name!r}; use one of {', '.join(sorted(_backends))}")
    op = _backends[name].get(backend)
    if op is None:
        owners = [other for other, backends in _backends.items() if backend in backends]
        why = f"belongs to {owners[0]}" if owners else "is unknown"
        raise ValueError(f"the backend {backend!r} {why}; {name} has {', '.join(_backends[name])}")
    if (lacking := op._lacks()) is not None:
        raise RuntimeError(f"{name}'s backend {backend!r} is unavailable: it needs {lacking}")
    return op
