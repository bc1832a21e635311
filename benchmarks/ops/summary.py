"""From the processes' findings to each case's verdict."""

import math
from collections import Counter
from statistics import median

COLUMNS = ("stock", "fixed", "tuned", "torch")
CLOCKS = ("eager", "graph")
CEILINGS = {"share_of_copy_bandwidth": "a copy", "share_of_cublas": "cuBLAS"}

# Medians closer than this are the same, however tight their ranges.
MIN_DIFFERENCE = 0.01


def verdict(ours, theirs):
    """Each has a median for each process."""
    if abs(median(ours) / median(theirs) - 1) >= MIN_DIFFERENCE:
        if max(ours) < min(theirs):
            return "faster"
        if min(ours) > max(theirs):
            return "slower"
    return "same"


def break_even(ours, theirs, cost):
    if verdict(ours, theirs) != "faster":
        return None
    return math.ceil(cost * 1e6 / (median(theirs) - median(ours)))


def judged(times, cost):
    """`times` has a median for each process, by column. `cost` is that of tuning, in seconds."""
    return {
        "microseconds": times,
        "verdict": verdict(times["tuned"], times["stock"]),
        "launcher_alone": verdict(times["fixed"], times["stock"]),
        "tuning_alone": verdict(times["tuned"], times["fixed"]),
        "calls_to_break_even": {
            peer: break_even(times["tuned"], times[peer], cost) for peer in ("stock", "fixed")
        },
    }


def summarise_case(case, groups, is_memory_bound):
    def of(role):
        return [group[role]["cases"][case] for group in groups]

    pairs = zip(of("cold"), of("untuned"), strict=True)
    costs = [max(cold["first_seconds"] - plain["first_seconds"], 0) for cold, plain in pairs]
    # Only the first group compiles.
    cost, timed = median(costs[1:] or costs), of("restarted")
    found = {"tuning_seconds": cost, "tuning_seconds_with_compiles": costs[0]}
    for clock in CLOCKS:
        times = {column: [each[clock][column] for each in timed] for column in COLUMNS}
        found[clock] = judged(times, cost)
    device = {column: median(times) for column, times in found["graph"]["microseconds"].items()}
    if is_memory_bound:
        copy = median(group["restarted"]["copy"] for group in groups)
        found["share_of_copy_bandwidth"] = timed[0]["bytes"] / device["tuned"] / copy
    if case.startswith("matmul:"):
        found["share_of_cublas"] = device["torch"] / device["tuned"]
    return found | {"winners": [each["configs"] for each in timed]}


def summarise(groups, memory_bound):
    first = groups[0]["restarted"]
    cases = {case: summarise_case(case, groups, case in memory_bound) for case in first["cases"]}
    totals = {
        clock: {
            question: dict(Counter(case[clock][question] for case in cases.values()))
            for question in ("verdict", "launcher_alone", "tuning_alone")
        }
        for clock in CLOCKS
    }
    copy = median(group["restarted"]["copy"] for group in groups) / 1e3
    return {**first["machine"], "copy_gigabytes_per_second": copy, "totals": totals, "cases": cases}


def table(summary):
    heading = "".join(f"{column:>8}" for column in COLUMNS) + " " * 8
    lines = [f"{'µs':37}{'eager':<40}{'in a graph':<40}", f"{'':35}{heading * 2}tuning"]
    for name, case in summary["cases"].items():
        line = f"{name:35}"
        for clock in CLOCKS:
            times = case[clock]["microseconds"]
            line += "".join(f" {median(times[column]):7.4g}" for column in COLUMNS)
            line += f" {case[clock]['verdict']:7}"
        line += f"{case['tuning_seconds']:4.1f} s"
        for key, peer in CEILINGS.items():
            line += f"{case[key]:6.0%} of {peer}" if key in case else ""
        lines.append(line)
    for clock, totals in summary["totals"].items():
        for question, counts in totals.items():
            faster, slower = counts.get("faster", 0), counts.get("slower", 0)
            lines.append(f"{clock}, {question.replace('_', ' ')}: {faster} faster, {slower} slower")
    return "\n".join(lines)
