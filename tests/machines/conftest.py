import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent


class Ray:
    def __init__(self, process):
        self.process = process
        self.address = process.stdout.readline().strip()
        assert self.address, "the cluster did not start"

    def python(self, *words, **variables):
        """Runs Python beside the cluster, with this test's store."""
        variables["TUNEWRIGHT_CACHE_DIR"] = os.environ["TUNEWRIGHT_CACHE_DIR"]
        command = [sys.executable, *map(str, words)]
        print(json.dumps([command, variables]), file=self.process.stdin, flush=True)
        return subprocess.CompletedProcess(command, *json.loads(self.process.stdout.readline()))


@pytest.fixture(scope="session")
def search_path():
    return os.pathsep.join(filter(None, [str(HERE.parent), os.environ.get("PYTHONPATH")]))


@pytest.fixture(scope="session")
def ray(search_path):
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        variables = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "PYTHONPATH": search_path,
            "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin",
        }
        apart = ["unshare", "-n", "-p", "-f", "--kill-child", "--mount-proc"]
        as_root = ["--map-root-user"] if os.geteuid() else []
        with subprocess.Popen(
            [*apart, *as_root, sys.executable, HERE / "cluster.py"],
            env={**os.environ, **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                yield Ray(process)
            finally:
                process.stdin.close()
                process.wait()
