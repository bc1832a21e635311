"""The log of results, as JSON lines, and the table that is made from it."""

import json
from collections import Counter
from pathlib import Path

from edits import KINDS

TARGET = 0.98

# The values of `MUTANT` for the two right configs. The control is the mutants' config with no bug.
BASELINE, CONTROL = -1, 0

# A mutant that has been built and has run to its end fails in these ways only by accident.
_ACCIDENTS = {"build_error", "out_of_resources", "timeout", "no_metric"}


class Log:
    def __init__(self, path):
        self._path = Path(path)

    def write(self, event, case, **fields):
        # One write in append mode, so that the lines of several processes stay whole.
        with self._path.open("ab", buffering=0) as file:
            file.write(json.dumps({"event": event, "case": case, **fields}).encode() + b"\n")

    def read(self, event, case=None):
        *lines, _unfinished = self._path.read_text().split("\n")
        events = [each for each in map(json.loads, lines) if each["event"] == event]
        return [each for each in events if case in (None, each["case"])]


def _judged(log):
    """The mutants of each kernel whose tuning ended, be it by an error."""
    verdicts = {each["case"]: each for each in log.read("verdicts")}
    begun, failed = ({each["case"] for each in log.read(event)} for event in ("tuning", "error"))
    for mutant in log.read("mutant"):
        if mutant["case"] in verdicts.keys() | (begun & failed):
            found = verdicts.get(mutant["case"], {"tried": [], "rejected": {}})
            failure = found["rejected"].get(str(mutant["number"]))
            is_accident = failure is not None and failure["kind"] in _ACCIDENTS
            yield mutant | {
                "library": mutant["case"].partition(".")[0],
                "was_checked": mutant["number"] in found["tried"] and not is_accident,
                "failure": None if is_accident else failure,
                "lost_control": str(CONTROL) in found["rejected"],
            }


def _row(label, mutants):
    effective = [mutant for mutant in mutants if mutant["effect"]]
    rejected = sum(mutant["failure"] is not None for mutant in effective)
    return f"{label:18}{len(mutants):8}{len(effective):11}{rejected:10}"


def _miss(mutant):
    where = f"{mutant['case']} #{mutant['number']}, {mutant['at']} `{mutant['code'][:50]}`"
    unchecked = "" if mutant["was_checked"] else " [no verdict on its output; see the log]"
    return f"  {where}: {mutant['how']}; {mutant['effect']}{unchecked}"


def report(log):
    """Prints the results, and says whether they are complete and meet the target."""
    judged = list(_judged(log))
    mutants = [mutant for mutant in judged if "effect" in mutant]
    effective = [mutant for mutant in mutants if mutant["effect"]]
    caught = [mutant for mutant in effective if mutant["failure"]]
    troubles = log.read("error") + log.read("unfinished")
    for each in troubles:
        print(f"{each['case']}: {each['event']}: {each['why'].strip().splitlines()[-1][:200]}")

    print(f"\n{'':18}{'seeded':>8}{'effective':>11}{'rejected':>10}")
    libraries = sorted({mutant["library"] for mutant in mutants})
    for field, labels in (("kind", KINDS), ("library", libraries)):
        rows = (_row(label, [m for m in mutants if m[field] == label]) for label in labels)
        print(*rows, "", sep="\n")
    share = len(caught) / max(len(effective), 1)
    print(f"{_row('all', mutants)}   {share:.1%}\n")
    kinds = Counter(mutant["failure"]["kind"] for mutant in caught)
    print("Rejected as:", ", ".join(f"{kind} {count}" for kind, count in kinds.most_common()))
    # Such a rejection may be for the config, and says nothing about the bug.
    print("Rejected along with their control:", sum(m["lost_control"] for m in caught))
    harmless = [mutant for mutant in mutants if not mutant["effect"]]
    print("Rejected with no effect on this call:", sum(bool(m["failure"]) for m in harmless))
    print("Left out, since they do not compile:", len(judged) - len(mutants))

    misses = [mutant for mutant in effective if not mutant["failure"]]
    print(f"Misses: {len(misses)}", *map(_miss, misses), sep="\n")
    verdicts = log.read("verdicts")
    wronged = [
        f"  {each['case']} ({label}): {each['rejected'][number]['reason'][:200]}"
        for each in verdicts
        for label, number in (("baseline", str(BASELINE)), ("control", str(CONTROL)))
        if number in each["rejected"]
    ]
    print(f"Right configs rejected, in {len(verdicts)} kernels: {len(wronged)}", *wronged, sep="\n")
    return share >= TARGET and not troubles
