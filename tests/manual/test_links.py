"""The manual's links lead somewhere, and it leaves nothing out."""

import re

import pytest

import tunewright
from manual.examples import CHECKOUT, PAGES, TUTORIALS


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    """Each link's file, and its anchor if it has one."""
    text = re.sub(r"`[^`]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", text):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, *TUTORIALS, CHECKOUT / "CHANGELOG.md"], ids=lambda page: page.stem
)
def test_links_lead_somewhere(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), file


def test_the_readme_lists_every_page():
    readme, *pages = [*PAGES, *TUTORIALS]
    assert {page.resolve() for page in pages} <= {file for file, _ in links(readme)}


def test_the_reference_has_every_public_python_name():
    listed = set(re.findall(r"`(\w+)`", prose(CHECKOUT / "docs/reference.md")))
    assert {name for name in tunewright.__all__ if not name.startswith("_")} <= listed
