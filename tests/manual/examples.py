"""Finds the examples in the README and the docs."""

import re
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
# A tutorial's steps build on each other, so it is run as a whole.
TUTORIALS = sorted(CHECKOUT.glob("docs/tutorials/*.md"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def examples(language):
    """Each block as a test's `name`, such as `triton 2`, and `text`."""
    found = []
    for page in PAGES:
        for number, text in enumerate(blocks(page, language), 1):
            name = f"{page.stem} {number}"
            found.append(pytest.param(name, text, id=name))
    assert found
    return pytest.mark.parametrize(("name", "text"), found)
