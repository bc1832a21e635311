import json
import os
import subprocess
import sys

os.environ["TUNEWRIGHT_CACHE_DIR"] = "an empty store"
command = [sys.executable, "-m", "tunewright", "tune", "tune.toml", "--json"]
assert json.loads(subprocess.check_output(command))["best"] == {"N": 1}
