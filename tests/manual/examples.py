"""Finds the examples in the README and the docs."""

import re
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def examples(language):
    """Each block as a test's `name`, such as `triton 2`, and `text`."""
    found = []
    for page in PAGES:
        blocks = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
        for number, text in enumerate(blocks, 1):
            name = f"{page.stem} {number}"
            found.append(pytest.param(name, text, id=name))
    assert found
    return pytest.mark.parametrize(("name", "text"), found)
