"""Each tutorial's commands print what it shows."""

import os
import re
import subprocess

import pytest

from manual.examples import CHECKOUT, TUTORIALS, blocks

# What differs from one run or machine to the next. Everything else must be as it is shown.
VARYING = {
    "TIME": r"\b[\d.]+ (?:µs|ms|s)\b",
    "GAIN": r"[\d.]+% ± [\d.]+%|(?<=  )none(?=  )",
    "DATE": r"\d{4}-\d\d-\d\d \d\d:\d\d",
    "ID": r"\b[0-9a-f]{12}\b",
    "DEVICE": r"(?<=_kernel  ).*?(?=  B=1)",
    "WINNER": r"TILE=(?:8|16)(?:,? OPT=-O\d)?|'BLOCK': \d+|num_warps=\d",
    "REPLACED": r"TILE=1\b(?:, OPT=-O2)?",
    "EMITTED": r"(?<= := )(?:8|16|-O\d)",
    "CONFIDENCE": r"\(95% confidence\)(?:\n  put back .*)?",
}

SEPARATOR = "--- next command ---\n"

every_tutorial = pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)


def steps(page):
    """Each command of the page's `console` blocks, with the output that is shown below it."""
    transcript = "".join(blocks(page, "console"))
    return [step.split("\n", 1) for step in re.split(r"^\$ ", transcript, flags=re.M)[1:]]


def stable(output):
    for name, pattern in VARYING.items():
        output = re.sub(pattern, name, output)
    return re.sub(" +", " ", output)


def is_shown_by(shown, printed):
    """`...` stands for any lines if it is alone on its line, and else for a part of that line."""
    pattern = "".join(
        r"(?:.*\n)*" if line == "...\n" else ".*".join(map(re.escape, line.split("...")))
        for line in stable(shown).splitlines(keepends=True)
    )
    return re.fullmatch(pattern, stable(printed)) is not None


@every_tutorial
def test_it_prints_what_is_shown(project, page):
    commands, shown = zip(*steps(page), strict=True)
    script = "".join(f"{command}\necho -n '{SEPARATOR}'\n" for command in commands)
    # A kernel's progress appears only if the machine is slow enough.
    variables = os.environ | {"TUNEWRIGHT_PROGRESS": "0", "CUDA_VISIBLE_DEVICES": ""}
    run = subprocess.run(
        ["bash", "-ec", f"exec 2>&1\n{script}"], env=variables, stdout=subprocess.PIPE, text=True
    )
    assert run.returncode == 0, run.stdout
    printed = run.stdout.split(SEPARATOR)[:-1]
    for command, expected, actual in zip(commands, shown, printed, strict=True):
        assert is_shown_by(expected, actual), f"$ {command}\n{actual}"


@every_tutorial
def test_its_code_is_that_of_its_example(page):
    (folder,) = (command[3:] for command, _ in steps(page) if command.startswith("cd "))
    names = ("*.py", "tune.toml", "Makefile")
    files = [file.read_text() for name in names for file in (CHECKOUT / folder).glob(name)]
    for code in blocks(page, "(?:python|toml|make)"):
        assert any(code in file for file in files), code


def test_other_output_is_noticed():
    assert is_shown_by("...\ntook 1.5 s in ...\n", "busy\ntook 20 ms in a folder\n")
    assert not is_shown_by("trials: 3\n", "trials: 0\n")
    assert not is_shown_by("sums: [1.0]\n", "a warning\nsums: [1.0]\n")
