"""The manual's Rust stands in a test of the crate."""

from manual.examples import CHECKOUT, examples


@examples("rust")
def test_cargo_runs_it(name, text):
    tested = (CHECKOUT / "crates/tunewright/tests/client/manual.rs").read_text()
    assert " ".join(text.split()) in " ".join(tested.split())
