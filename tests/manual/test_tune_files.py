"""The manual's tune files, and parts of them, tune."""

import json
import re
import subprocess
import sys

from manual.examples import PAGES, examples

WRITES_FILES = """
[parameters]
N = [2, 1]
[run]
command = ["sh", "-c", "cd {dir}; echo {N} > metric; echo abc | tee result.bin > image.png"]
[metric]
file = "{dir}/metric"
exact = true
"""

# What follows each example that is not a whole file.
REST = {
    "checking 1": WRITES_FILES,
    "checking 3": WRITES_FILES,
    "search 1": WRITES_FILES.replace("[run]", "TILE = [32, 128]\nTHREADS = [1, 4]\n[run]"),
    "search 2": '[parameters]\nN = [2, 1]\n[run]\ncommand = ["echo", "{N}"]',
    "tune-files 3": '[parameters]\nOPT = ["-O2", "-O3"]\nTILE = [8]',
    "tune-files 4": '[parameters]\nCPU = ["generic", "native"]',
    "reference 1": WRITES_FILES.replace(
        "[run]", 'BM = [8]\nBN = [8]\nBK = [8]\nORDER = ["IKJ"]\nWARPS = [4]\n[run]'
    ),
}


@examples("toml")
def test_it_tunes(project, name, text):
    if name == "libraries 1":
        # It is for `tunewright run`, and no tune file.
        (project / "kernels.toml").write_text(text)
        run = ["run", "--kernels", "kernels.toml", "true"]
        subprocess.run([sys.executable, "-m", "tunewright", *run], check=True)
        return
    if "[[machines]]" in text:
        # Those hosts and clusters are not ours to reach, so the file is only read.
        (project / "tune.toml").write_text(text + WRITES_FILES)
        listed = [sys.executable, "-m", "tunewright", "space", "tune.toml", "--json"]
        assert json.loads(subprocess.check_output(listed))["designs"] == 2
        return
    entry = {"directory": str(project), "file": "src/kernel.c", "command": "cc -O2 -c src/kernel.c"}
    (project / "build").mkdir()
    (project / "build/compile_commands.json").write_text(json.dumps([entry]))
    (project / "src").mkdir()
    for path in ("kernel.c", "src/kernel.c"):
        (project / path).write_text("int twice(int x) { return 2 * x; }\n")
    (project / "tune.toml").write_text(f"{text}\n{REST.get(name, '')}")
    tune = ["tune", "tune.toml", "--trials", "2", "--time", "2s", "--json"]
    result = json.loads(subprocess.check_output([sys.executable, "-m", "tunewright", *tune]))
    assert (result["source"], result["failures"]) == ("search", {})


def keys_of(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", ())
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from keys_of(part)


def test_the_manual_names_every_key():
    schema = json.loads(subprocess.check_output([sys.executable, "-m", "tunewright", "schema"]))
    keys = set(keys_of(schema))
    named = {key for page in PAGES for key in re.findall(r"`\[*(\w+)\]*`", page.read_text())}
    assert "compile_commands" in keys
    assert keys - named == set()
