import os
import shutil
import sys
from pathlib import Path

import pytest

from manual.examples import CHECKOUT


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Enters a folder with the files that the examples name."""
    folder = tmp_path / "project"
    shutil.copytree(Path(__file__).with_name("project"), folder)
    shutil.copytree(CHECKOUT / "examples", folder / "examples")
    shutil.copy(CHECKOUT / "examples/matmul/matmul.c", folder)
    tables = CHECKOUT / "crates/tunewright-cli/tests/replay/tables"
    shutil.copy(tables / "triton_rms__H200.csv.gz", folder / "gemm.csv.gz")
    llvm = Path(shutil.which("llc-19")).resolve().parent
    folders = [folder, Path(sys.executable).parent, llvm, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    monkeypatch.chdir(folder)
    return folder
