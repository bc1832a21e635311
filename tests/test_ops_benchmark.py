"""The rule by which the operators' benchmark calls a case faster or slower."""

import pytest
from summary import judged, verdict


@pytest.mark.parametrize(
    ("ours", "wanted"),
    [
        ([90, 91, 99], "faster"),
        ([80, 81, 100], "same"),
        ([99.5, 99.6, 99.7], "same"),
        ([100.3, 102, 103], "slower"),
    ],
)
def test_ranges_must_be_apart_and_medians_differ_by_a_percent(ours, wanted):
    assert verdict(ours, [100, 100.1, 100.2]) == wanted


def test_the_launchers_gain_is_told_from_that_of_tuning():
    found = judged({"stock": [30, 31], "fixed": [10, 11], "tuned": [10, 11]}, cost=0.5)
    assert (found["launcher_alone"], found["tuning_alone"]) == ("faster", "same")
    assert found["calls_to_break_even"] == 25_000
