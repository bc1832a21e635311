"""Gives each shape to one GPU of each model, and to another if that one is lost."""

import threading
import warnings
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from tunewright import _native
from tunewright._ahead.messages import Answer
from tunewright._ahead.tuner import Tuner
from tunewright._report import TuningWarning

# A shape is given up when it has been lost this often, and a GPU when it has been in a row.
_ATTEMPTS = 3


class _Retired(Exception):
    pass


class Schedule:
    def __init__(self, shapes: Sequence[str]) -> None:
        self._shapes = shapes
        self._changed = threading.Condition()
        # For each model: the numbers of the shapes that wait, and how many are being tuned.
        self._waiting: dict[str, deque[int]] = {}
        self._out: Counter[str] = Counter()
        self._in_service: defaultdict[str, set[Tuner]] = defaultdict(set)
        self._losses: Counter[tuple[str, int]] = Counter()
        self._failures: list[str] = []
        self._stored = 0
        self._is_over = False

    def run(self, tuners: Sequence[Tuner]) -> int:
        with ThreadPoolExecutor(2 * len(tuners)) as threads:
            try:
                retired = [line for line in threads.map(self._drive, tuners) if line]
            finally:
                with self._changed:
                    self._is_over = True
                    self._changed.notify_all()
                list(threads.map(Tuner.stop, tuners))
        left = [self._shapes[number] for queue in self._waiting.values() for number in queue]
        if left or not self._waiting:
            self._failures.append(f"no GPU was left for {', '.join(left or self._shapes)}")
        if self._failures:
            raise RuntimeError("\n".join(["not every shape was tuned", *self._failures, *retired]))
        for line in retired:
            warnings.warn(line, TuningWarning, stacklevel=3)
        return self._stored

    def _drive(self, tuner: Tuner) -> str | None:
        """Gives the reason if the GPU is retired."""
        losses = 0
        while not self._is_over:
            has_started = False
            try:
                started = tuner.start()
                if started.kind != "done":
                    raise _Retired(started.text)
                has_started = True
                while (answer := self._tune_next(tuner, started.text)) and answer.kind == "done":
                    losses = 0
                # After a failure, the process may have no usable context.
                if answer is None or not (self._waiting[started.text] or self._out[started.text]):
                    return None
            except (_Retired, OSError) as error:
                losses += 1
                is_final = isinstance(error, _Retired | TimeoutError)
                may_stay = has_started and not is_final
                if (is_final or losses >= _ATTEMPTS) and self._retire(tuner, may_stay):
                    return f"{tuner.name} is retired: {error}"
            finally:
                tuner.stop()
        return None

    def _retire(self, tuner: Tuner, may_stay: bool) -> bool:
        """The last GPU of a model stays if it may: its shapes could be what ends its processes."""
        with self._changed:
            if may_stay and {tuner} in self._in_service.values():
                return False
            for tuners in self._in_service.values():
                tuners.discard(tuner)
            return True

    def _tune_next(self, tuner: Tuner, model: str) -> Answer | None:
        with self._changed:
            self._in_service[model].add(tuner)
            queue = self._waiting.setdefault(model, deque(range(len(self._shapes))))
            self._changed.wait_for(lambda: queue or not self._out[model] or self._is_over)
            if not queue or self._is_over:
                return None
            number = queue.popleft()
            self._out[model] += 1
        answer = Answer("spoilt", "its process ended")
        try:
            answer = tuner.ask(number)
        finally:
            with self._changed:
                self._out[model] -= 1
                self._changed.notify_all()
                self._settle(answer, model, number)
        if answer.kind == "busy":
            raise _Retired(answer.text)
        return answer

    def _settle(self, answer: Answer, model: str, number: int) -> None:
        self._stored += sum(map(_native.take_in, answer.records))
        self._losses[model, number] += answer.kind == "spoilt"
        if answer.kind == "failed" or self._losses[model, number] == _ATTEMPTS:
            self._failures.append(f"{self._shapes[number]}: {answer.text}")
        elif answer.kind != "done":
            self._waiting[model].append(number)
