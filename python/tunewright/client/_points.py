"""Decision points: all plans at once, or step by step."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, Generic, NamedTuple, TypeVar

from tunewright.client import _process

Plan = TypeVar("Plan")


class Attributes(NamedTuple):
    """What a plan would ask of the device. Times are in any one unit."""

    on_chip_bytes: int = 0
    spill_bytes: int = 0
    compute_time: float = 0.0
    memory_time: float = 0.0


class Roofline(NamedTuple):
    """Has the roofline rule order a search's first trials, for `capacity` bytes on the chip.

    If it `decides`, its pick is also the default: with tuning off, and in every candidate.
    """

    capacity: int
    decides: bool = False


class Scope(Generic[Plan]):
    """An open decision point. `scope` makes one."""

    def __init__(self, point: str, roofline: Roofline | None = None) -> None:
        if not isinstance(point, str):
            raise TypeError(f"a decision point's name is a string, not {point!r}")
        self._point = point
        self._roofline = roofline
        self._plans: list[Plan] = []
        self._labels: list[_process.Label] = []
        self._default = 0
        self._is_open = True

    def __enter__(self) -> "Scope[Plan]":
        return self

    def __exit__(self, *_: object) -> None:
        self._is_open = False

    def add(
        self,
        plan: Plan,
        *,
        id: str | None = None,
        description: str | None = None,
        attributes: Attributes | None = None,
        default: bool = False,
    ) -> None:
        """Adds a plan. The first is the default, unless another is made so.

        Its id is its position, unless every plan of the point is given one.
        """
        self._check_open()
        if not (id is None or isinstance(id, str)):
            raise TypeError(f"at `{self._point}`, the id {id!r} is not a string")
        if default:
            self._default = len(self._plans)
        self._plans.append(plan)
        self._labels.append((id, description, attributes))

    def take(self) -> Plan:
        """Closes the point, and gives the plan that was chosen."""
        self._check_open()
        self._is_open = False
        offer = (self._point, self._labels, self._default, self._roofline)
        return self._plans[_process.decide(*offer)]

    def _check_open(self) -> None:
        if not self._is_open:
            raise RuntimeError(f"the decision point `{self._point}` is closed")


def scope(point: str, *, roofline: Roofline | None = None) -> Scope[Any]:
    """Opens a decision point, to which plans are then added."""
    return Scope(point, roofline)


def choose(
    plans: Iterable[Plan],
    point: str | None = None,
    *,
    id: Callable[[Plan], str | None] | None = None,
    describe: Callable[[Plan], str] | None = None,
    attributes: Callable[[Plan], Attributes] | None = None,
    roofline: Roofline | None = None,
) -> Plan:
    """One of `plans`, of which the first is the default.

    The point is named after the calling function, unless it is given a name. The three functions
    give what `Scope.add` takes.
    """
    if isinstance(plans, str | set | frozenset):
        raise TypeError("give the plans first, as a list whose order is the same in every process")
    is_off = _process.role() == "off"
    if is_off and id is None and roofline is None:
        for plan in plans:
            return plan
    if point is None:
        point = sys._getframe(1).f_code.co_name
    opened: Scope[Plan] = Scope(point, roofline)
    for plan in plans:
        opened.add(
            plan,
            id=None if id is None else id(plan),
            description=None if describe is None or is_off else describe(plan),
            attributes=None if attributes is None else attributes(plan),
        )
    return opened.take()
