"""One GPU's process, seen from `tune_ahead`."""

from tunewright._ahead.messages import IN_TUNER, Answer, Job, packed, unpacked
from tunewright._host import Host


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
