"""Winners that were tuned on one card, and are served on another."""

import json
import logging
import subprocess
import sys

import pytest
import triton

import tunewright
from standin.test_native_tuning import X, blocks, tuned


def command(*words):
    run = [sys.executable, "-m", "tunewright", *map(str, words)]
    return subprocess.run(run, check=True, stdout=subprocess.PIPE, text=True).stdout


def chosen(mode="frozen"):
    kernel = tuned(64, 128, 256, 512)
    with tunewright.mode(mode):
        kernel[blocks](X, 4096)
    return kernel.best_config.kwargs["BLOCK"]


@pytest.fixture
def exported(driver, tmp_path):
    """Tunes, exports, and moves to another card of the model on a host with another driver."""
    assert chosen("tune") == 512
    command("cache", "export", "-o", tmp_path / "winners.json")
    driver.set("card", 8)
    driver.set("driver_version", 13010)
    assert chosen() == 64
    return tmp_path / "winners.json"


@pytest.fixture(params=["imported", "named"])
def trusted(request, exported, tmp_path, monkeypatch):
    monkeypatch.setenv("TUNEWRIGHT_CACHE_DIR", str(tmp_path / "production"))
    if request.param == "imported":
        command("cache", "import", exported)
    else:
        monkeypatch.setenv("TUNEWRIGHT_WINNERS", str(exported))
    return tmp_path / "production"


def test_a_trusted_winner_is_served_with_no_trial_and_no_write(trusted, driver, counted):
    before = sorted(trusted.rglob("*"))
    driver.take()
    assert (chosen(), chosen("tune")) == (512, 512)
    assert (counted("trials"), counted("disk_hits"), len(driver.take())) == (0, 2, 2)
    assert sorted(trusted.rglob("*")) == before

    assert tunewright.preload() == 1
    driver.set("capturing", 1)
    assert chosen() == 512


def test_for_another_model_or_compiler_it_is_only_a_hint(trusted, driver, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "tunewright")
    with monkeypatch.context() as patch:
        patch.setattr(triton, "__version__", "3.6.99")
        assert chosen() == 64
    driver.set("is_other_model", 1)
    assert chosen() == 64
    assert "applies: device model is Other, and was Stand-in\n" in caplog.text

    assert chosen("tune") == 512
    records = json.loads(command("cache", "show", "fill", "--json"))["records"]
    (own,) = [record for record in records if not record.get("imported")]
    assert [trial["choice"]["config"]["BLOCK"] for trial in own["finding"]["trials"]][1] == 512


def test_explain_names_what_made_a_kernel_tune_again():
    for n in (4096, 2048):
        tuned(64, 512)[blocks](X, n)
    found = json.loads(command("cache", "explain", "fill", "--json"))
    assert found["differences"] == [{"field": "input.n", "now": "2048", "stored": "4096"}]


def test_a_file_that_cannot_be_read_costs_a_warning_and_the_baseline_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("TUNEWRIGHT_WINNERS", str(tmp_path / "gone.json"))
    with pytest.warns(tunewright.TuningWarning, match="cannot read the winners in .*gone.json"):
        assert chosen() == 64
