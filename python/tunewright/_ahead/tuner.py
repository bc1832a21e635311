"""One GPU's process, seen from `tune_ahead`."""

import contextlib
import os

from tunewright import _native
from tunewright._ahead.messages import IN_TUNER, Answer, Job, packed, unpacked
from tunewright._host import Host

# An actor whose GPU others hold is given up after this long.
_ACTOR_SECONDS = 60.0


class Tuner:
    def __init__(self, name: str, host: Host, variables: dict[str, str], job: Job) -> None:
        self.name, self._host, self._job = name, host, job
        self._variables = {**variables, IN_TUNER: "1"}
        self._process = ""

    def start(self) -> Answer:
        arguments = ["-m", "tunewright._ahead.process"]
        self._process = self._host.start(arguments, self._variables, False)
        return self.ask(self._job)

    def ask(self, request: Job | int) -> Answer:
        self._host.write(self._process, packed(request))
        answer: Answer = unpacked(lambda: self._host.read(self._process))
        return answer

    def stop(self) -> None:
        process, self._process = self._process, ""
        if process:
            self._host.stop(process)


def local_tuners(job: Job) -> list[Tuner]:
    count, visible = len(_native.gpus()), os.environ.get("CUDA_VISIBLE_DEVICES")
    numbers = visible.split(",") if visible else [str(number) for number in range(count)]
    tuners = [
        Tuner(f"GPU {number}", Host(), {"CUDA_VISIBLE_DEVICES": number}, job)
        for number in numbers[:count]
    ]
    return tuners or [Tuner("this machine", Host(), {}, job)]


def ray_tuners(job: Job, address: str, stack: contextlib.ExitStack) -> list[Tuner]:
    from tunewright._ray.cluster import connected

    ours = {name: value for name, value in os.environ.items() if name.startswith("TUNEWRIGHT_")}
    actors = stack.enter_context(connected(address, True, _ACTOR_SECONDS))
    return [
        Tuner(f"{actor.node_name}:{actor.gpu or 0}", actor, ours, job)
        for actor in actors
        if actor.measures
    ]
