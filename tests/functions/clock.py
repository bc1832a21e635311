"""Lets a function seem to take time, by far more than a busy machine could add."""

import time

_perf_counter = time.perf_counter
_spent = []


def spend(seconds):
    _spent[:] = [sum(_spent) + seconds]


time.perf_counter = lambda: _perf_counter() + sum(_spent)
