import subprocess
import sys

subprocess.run([sys.executable, "-m", "tunewright", "tune", "tune.toml"], check=True)
