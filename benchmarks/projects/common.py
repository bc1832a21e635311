"""Fetches the programs, runs tunewright on them, and measures what it built with hyperfine."""

import hashlib
import json
import os
import random
import shutil
import statistics
import subprocess
import tarfile
import tempfile
import urllib.request
from pathlib import Path

HERE = Path(__file__).resolve().parent
TUNEWRIGHT = os.environ.get("TUNEWRIGHT", HERE.parents[1] / "target/release/tunewright")

POOL = "http://deb.debian.org/debian/pool/main"
SOURCES = {
    "bzip2": ("1.0.8", "ab5a03176ee106d3f0fa90e381da478ddae405918153cca248e682cd0c4a2269"),
    "snappy": ("1.2.2", "90f74bc1fbf78a6c56b3c4a082a05103b3a56bb17bca1a27e052ea11723292dc"),
    "zopfli": ("1.0.3", "e955a7739f71af37ef3349c4fa141c648e8775bceb2195be07e86f8e638814bd"),
}
# Of snappy's test data: 1.8 MB of prose, addresses and tables.
CORPUS = ["lcet10.txt", "plrabn12.txt", "urls.10K", "kppkn.gtb"]


def set_up(folder):
    """Puts the sources, the corpus and the tune files into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, (version, digest) in SOURCES.items():
        if (folder / name).exists():
            continue
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            url = f"{POOL}/{name[0]}/{name}/{name}_{version}.orig.tar.gz"
            archive, _ = urllib.request.urlretrieve(url, Path(scratch, "archive"))
            assert hashlib.sha256(Path(archive).read_bytes()).hexdigest() == digest, url
            with tarfile.open(archive) as tar:
                tar.extractall(scratch, filter="data")
            next(Path(scratch).glob(f"{name}-*")).rename(folder / name)
    parts = [(folder / "snappy/testdata" / name).read_bytes() for name in CORPUS]
    (folder / "corpus").write_bytes(b"".join(parts))
    for file in HERE.glob("*.toml"):
        shutil.copy(file, folder)


def tunewright(store, *arguments):
    """Its result as JSON."""
    environment = os.environ | {"TUNEWRIGHT_CACHE_DIR": str(store)}
    words = [TUNEWRIGHT, *map(str, arguments), "--json"]
    return json.loads(subprocess.check_output(words, env=environment))


def hyperfine(commands, rounds, runs=3, cwd=None):
    """Each command's median seconds. The machine's speed drifts, so they take turns."""
    times = {command: [] for command in commands}
    order = random.Random(0)
    with tempfile.NamedTemporaryFile() as export:
        for _ in range(rounds):
            options = ["-N", "--style", "none", "--runs", str(runs), "--export-json", export.name]
            shuffled = order.sample(list(times), len(times))
            subprocess.run(
                ["hyperfine", *options, *shuffled], cwd=cwd, check=True, capture_output=True
            )
            for result in json.loads(Path(export.name).read_text())["results"]:
                times[result["command"]] += result["times"]
    return [statistics.median(times[command]) for command in commands]
