import json
import subprocess
import sys


def test_the_doctor_tries_everything_and_finds_it_well():
    words = [sys.executable, "-m", "tunewright", "doctor", "--json"]
    checks = json.loads(subprocess.run(words, stdout=subprocess.PIPE).stdout)["checks"]
    assert [check for check in checks if check["status"] != "ok"] == []
    assert {check["topic"] for check in checks} >= {"gpu", "kernel", "native launch", "sandbox"}
