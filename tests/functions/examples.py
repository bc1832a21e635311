"""Runs the programs in `examples/functions`."""

import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "examples" / "functions"


def run_example(name, **variables):
    """Gives what it printed. It must have been tuned, with no config rejected."""
    command = [sys.executable, "-W", "error::UserWarning", FOLDER / name]
    ran = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True)
    assert ran.returncode == 0
    assert "tuned" in ran.stdout
    return ran.stdout
