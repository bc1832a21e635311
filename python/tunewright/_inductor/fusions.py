"""Makes a point of each fusion that Inductor is about to make, and of each legal one it refuses."""

from collections.abc import Callable
from typing import Any

from torch._inductor import ir
from torch._inductor.scheduler import FusionResult, SchedulerNode

from tunewright._inductor import costs
from tunewright._inductor.points import Points, name_of


class Fusions:
    def __init__(self, points: Points) -> None:
        self._points = points
        self._schedulers: list[Any] = []
        # Groups of operations that must not end in one kernel, whatever else joins them.
        self._apart: list[tuple[set[str], set[str]]] = []
        self._overruled: dict[str, bool] = {}

    def allows(
        self, heuristic: Callable[..., bool], scheduler: Any, first: Any, second: Any, shared: int
    ) -> bool:
        """The answer to a hook, which Inductor also asks of many pairs that it never fuses."""
        self._watch(scheduler)
        if self._are_apart(first, second):
            return False
        return heuristic(scheduler, first, second, shared) or self._overrules(first, second, shared)

    def _watch(self, scheduler: Any) -> None:
        """Takes the scheduler's last word on a pair, which no hook is given."""
        if scheduler in self._schedulers:
            return
        self._schedulers.append(scheduler)
        usual = scheduler.speedup_by_fusion
        scheduler.speedup_by_fusion = lambda first, second: (
            usual(first, second) if self._fuses(first, second) else FusionResult.fuse(False)
        )

    def _are_apart(self, first: Any, second: Any) -> bool:
        if not self._apart:
            return False
        both = {*first.get_operation_names(), *second.get_operation_names()}
        return any(one <= both and other <= both for one, other in self._apart)

    def _fuses(self, first: Any, second: Any) -> bool:
        if self._are_apart(first, second):
            return False
        point = _point(first, second)
        if self._overruled.get(point) or not (_is_open(first) and _is_open(second)):
            return True
        fused, apart, capacity = costs.of_pair(first, second)
        if self._points.choose(point, {"fuse": fused, "apart": apart}, capacity) == "fuse":
            return True
        self._apart.append((set(first.get_operation_names()), set(second.get_operation_names())))
        return False

    def _overrules(self, first: Any, second: Any, shared: int) -> bool:
        point = _point(first, second)
        if point not in self._overruled and _could_fuse(first, second, shared):
            fused, apart, capacity = costs.of_pair(first, second)
            chosen = self._points.choose(point, {"leave": apart, "force": fused}, capacity)
            self._overruled[point] = chosen == "force"
        return self._overruled.get(point, False)


def _point(first: Any, second: Any) -> str:
    return f"{name_of([first])} with {name_of([second])}"


def _is_open(node: Any) -> bool:
    """False where Inductor must fuse, or decides by timing."""
    return not node.is_foreach() and all(
        isinstance(leaf, SchedulerNode) and not isinstance(leaf.node, ir.MultiTemplateBuffer)
        for leaf in node.get_nodes()
    )


def _could_fuse(first: Any, second: Any, shared: int) -> bool:
    """The tests of legality that Inductor skips once a heuristic has said no."""
    pair = (first, second)
    if not all(_is_open(node) and not node.is_template() for node in pair):
        return False
    is_vertical = bool(first.get_operation_names() & second.ancestors)
    # With no data in common, Inductor's boldest setting goes no further either.
    if shared == 0 and (is_vertical or first.is_reduction() or second.is_reduction()):
        return False
    scheduler = first.scheduler
    backend = scheduler.get_backend(first.get_device())
    if is_vertical:
        is_legal = scheduler.can_fuse_vertical(*pair) and backend.can_fuse_vertical(*pair)
    else:
        is_legal = backend.can_fuse_horizontal(*pair)
    return bool(is_legal) and not scheduler.will_fusion_create_cycle(*pair)
