"""The manual's shell commands run."""

import subprocess

from manual.examples import CHECKOUT, examples

# Searches get a small budget.
FUNCTIONS = """
tunewright() {
    case $1 in
        tune | llvm) [[ $* == *--trials* ]] || set -- "$1" --trials 2 --time 1s "${@:2}" ;;
    esac
    command python -m tunewright "$@"
}
"""

# These install, test or benchmark, so only the files that they name are checked.
LONG = ("cargo b", "cargo install", "cargo test", "pip ", "python benchmarks/", "scripts/")
LONG += ("pytest ", "source scripts/")

BEFORE = dict.fromkeys(["reference", "winners"], "tunewright tune tune.toml")
BEFORE["llvm 4"] = r"""
mkdir src build && cp filter.c src/filter.cpp && ar rc build/libaudio.a
sed 's/count != 2 || .*) return/count != 1) return/' bench.c > src/main.cpp
clang++-19 -Iinclude -c src/main.cpp -o build/main.o
printf '[{"directory": "%s", "file": "src/filter.cpp", "command": "%s"}]' \
    "$PWD" "clang++-19 -O2 -Iinclude -c src/filter.cpp" > build/compile_commands.json
"""


@examples("sh")
def test_it_runs(project, name, text):
    lines = text.splitlines()
    for word in " ".join(line for line in lines if line.startswith(LONG)).split():
        assert (
            not word.startswith(("benchmarks/", "crates/", "scripts/"))
            or (CHECKOUT / word).exists()
        )
    commands = [line for line in lines if not line.startswith(LONG)]
    before = BEFORE.get(name) or BEFORE.get(name.split()[0], "")
    script = "\n".join([FUNCTIONS, before, *commands])
    assert subprocess.run(["bash", "-exc", script]).returncode == 0
