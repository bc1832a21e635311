"""Compiled kernels that are exported with their winners, and serve where nothing can compile."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import triton
import triton.language as tl
from triton.backends.nvidia.compiler import get_ptxas

import tunewright
from standin.test_native_tuning import X, blocks
from standin.test_sandbox import room_for_a_helper  # noqa: F401

PROGRAM = Path(__file__).with_name("binaries_program.py")
PTXAS_VARIABLES = ("TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH")


class Machine:
    """Has caches of its own, and logs each use of a compiler."""

    def __init__(self, folder, **variables):
        folder.mkdir()
        self.store, self.cache, self.log = folder / "store", folder / "triton", folder / "log"
        self.log.touch()
        tools = {"CC": shutil.which("cc"), **dict.fromkeys(PTXAS_VARIABLES, get_ptxas(90).path)}
        for name, tool in tools.items():
            kind = "cc" if name == "CC" else "ptxas"
            note = f'[ "$1" = --version ] || echo {kind} >> {self.log}'
            (folder / name).write_text(f'#!/bin/sh\n{note}\nexec {tool} "$@"\n')
            (folder / name).chmod(0o755)
        search_path = [str(PROGRAM.parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.variables = {
            **os.environ,
            **{name: folder / name for name in tools},
            "PYTHONPATH": os.pathsep.join(search_path),
            "TRITON_CACHE_DIR": self.cache,
            "TUNEWRIGHT_CACHE_DIR": self.store,
            # Our own PTX then needs `ptxas`, where the log sees it.
            "CUDA_DISABLE_PTX_JIT": "1",
            **variables,
        }

    def run(self, *lengths):
        command = [sys.executable, PROGRAM, *lengths]
        return json.loads(subprocess.check_output(command, env=self.variables))

    def command(self, *words):
        command = [sys.executable, "-m", "tunewright", *map(str, words)]
        ended = subprocess.run(command, env=self.variables, capture_output=True, text=True)
        return ended.returncode, ended.stdout + ended.stderr

    def export(self, folder, *words):
        return self.command("cache", "export", "--binaries", "-o", folder, *words)

    def compiles(self):
        return sorted(self.log.read_text().split())


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """A machine that has tuned and exported, and what its program ran."""
    root = tmp_path_factory.mktemp("binaries")
    machine = Machine(root / "tuner")
    machine.result, machine.folder = machine.run(), root / "export"
    assert machine.result["winners"] == [{"BLOCK": 512}, {"BLOCK": 512}, True]
    assert machine.export(machine.folder)[0] == 0
    return machine


@pytest.fixture
def folder(tuned, tmp_path):
    return shutil.copytree(tuned.folder, tmp_path / "moved here")


def index(folder):
    return json.loads((folder / "binaries.json").read_text())["binaries"]


def kernels(folder):
    names = [entry["kernel"] for entry in index(folder).values() if "kernel" in entry]
    return {name.removeprefix("__main__."): names.count(name) for name in names}


def file_of(folder, start, end):
    files = (item for entry in index(folder).values() for item in entry["files"].items())
    digest = next(digest for name, digest in files if name.startswith(start) and name.endswith(end))
    return folder / "binaries" / (digest + end)


def spoil(path):
    contents = bytearray(path.read_bytes())
    contents[-1] ^= 1
    path.write_bytes(contents)


def test_winners_and_baselines_are_exported_for_each_specialisation_and_losers_are_not(tuned):
    assert kernels(tuned.folder) == {
        "listed": 4,
        "exact": 4,
        "single": 2,
        "plain": 1,
        "inner": 2,
        "explored": 2,
    }


@pytest.mark.parametrize("mode", ["frozen", "tune", "background"])
def test_a_new_machine_compiles_nothing_and_needs_no_cache(tuned, folder, tmp_path, mode):
    machine = Machine(tmp_path / "new", TUNEWRIGHT_WINNERS=folder, TUNEWRIGHT_MODE=mode)
    machine.variables["TRITON_CACHE_DIR"] = machine.log / "cannot be made"
    # In `tune` mode, another length is a new class of call, for which the winner is checked again.
    result = machine.run(*["4080"] * (mode == "tune"))
    assert (machine.compiles(), result["told"], result["trials"]) == ([], [], 0)
    assert result["ran"].items() >= tuned.result["ran"].items()
    assert (machine.store.exists(), list(machine.store.rglob("*.binary"))) == (mode == "tune", [])


def test_a_changed_file_is_never_loaded_and_only_it_is_compiled(tuned, folder, tmp_path):
    changed = [file_of(folder, "cuda_utils", ".so"), file_of(folder, "plain", ".cubin")]
    for path in changed:
        spoil(path)
    machine = Machine(tmp_path / "new", TUNEWRIGHT_WINNERS=folder, TUNEWRIGHT_MODE="frozen")
    result = machine.run()
    assert (machine.compiles(), result["ran"]) == (["cc", "ptxas"], tuned.result["ran"])
    assert all(
        f"{path} has been changed" in it for path, it in zip(changed, result["told"], strict=True)
    )
    code, text = machine.command("doctor", "--python", "false")
    assert code == 1
    assert "has been changed" in text


def test_a_binary_that_has_left_tritons_cache_stops_the_export(tuned, tmp_path):
    machine = Machine(tmp_path / "copy")
    shutil.copytree(tuned.store, machine.store)
    (cubin,) = tuned.cache.rglob("plain.cubin")
    hidden = cubin.rename(tmp_path / "hidden")
    try:
        code, text = machine.export(tmp_path / "out")
        assert (code, (tmp_path / "out").exists()) == (1, False)
        assert f"__main__.plain: {cubin} is gone" in text
        assert "binary is gone" in machine.command("cache", "prune")[1]
    finally:
        hidden.rename(cubin)
    assert machine.export(tmp_path / "out")[0] == 0
    assert "plain" not in kernels(tmp_path / "out")
    machine.command("cache", "clear")
    assert not list(machine.store.iterdir())


def test_an_export_replaces_or_merges_with_an_earlier_one(tuned, folder):
    def contents(folder):
        return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    assert tuned.export(folder, "listed")[0] == 0
    assert kernels(folder) == {"listed": 4}
    digests = {digest for entry in index(folder).values() for digest in entry["files"].values()}
    assert {path.stem for path in folder.glob("binaries/[!.]*")} == digests
    assert tuned.export(folder, "exact", "--merge")[0] == 0
    assert kernels(folder) == {"listed": 4, "exact": 4}
    assert tuned.export(folder, "--merge")[0] == 0
    assert contents(folder) == contents(tuned.folder)


def test_the_folder_serves_the_commands_as_a_file_does(tuned, folder, tmp_path):
    machine = Machine(tmp_path / "new", TUNEWRIGHT_WINNERS=folder)
    assert "__main__.listed" in machine.command("cache", "list")[1]
    assert machine.export(tmp_path / "again")[0] == 0
    assert index(tmp_path / "again") == index(folder)

    del machine.variables["TUNEWRIGHT_WINNERS"]
    assert "4 added" in machine.command("cache", "import", folder)[1]
    code, text = machine.export(tmp_path / "bare")
    assert code == 1
    assert "knows of no compiled Triton kernel" in text


@pytest.mark.parametrize("own", ["out", "out/notes.txt", "out/binaries/tool", "out/winners.json"])
def test_an_export_never_touches_the_users_own_files(tuned, tmp_path, own):
    path = tmp_path / own
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text('{"mine": 1}')
    before = sorted(tmp_path.rglob("*"))
    assert tuned.export(tmp_path / "out")[0] == 2
    assert (sorted(tmp_path.rglob("*")), path.read_text()) == (before, '{"mine": 1}')


@triton.jit
def mark(x, n, BLOCK: tl.constexpr):
    tl.store(x + tl.program_id(0) * BLOCK, 1.0)


@pytest.mark.usefixtures("room_for_a_helper")
def test_a_winner_from_the_background_is_exported_with_its_baseline(in_background, store, tmp_path):
    kernel = tunewright.autotune(space={"BLOCK": [64, 128, 512]}, key=[])(mark)
    in_background(lambda: kernel.cache, lambda: kernel[blocks](X, 4096))
    machine = Machine(tmp_path / "here", TUNEWRIGHT_CACHE_DIR=store)
    assert machine.export(tmp_path / "out")[0] == 0
    assert list(kernels(tmp_path / "out").values()) == [2]
