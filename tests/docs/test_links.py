"""Links, and the paths that pages name, lead somewhere; and the README leads to every page."""

import re

import pytest
from pages import PAGES, README, ROOT, name_of, prose_of

FOLDERS = "cache|cmake|docs|families|include|jit|runtime|support|tests|tools"


def links_of(page):
    """The file and the heading of each link within the project."""
    prose = re.sub(r"`[^`\n]*`", "code", prose_of(page))
    for target in re.findall(r"\]\(([^)\s]+)\)", prose):
        if "://" not in target:
            file, _, heading = target.partition("#")
            yield (page.parent / file).resolve() if file else page, heading


def headings_of(page):
    """As GitHub spells them in links."""
    titles = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for file, heading in links_of(page):
        assert file.exists()
        assert not heading or heading in headings_of(file)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_named_paths_exist(page):
    for path in re.findall(rf"`((?:{FOLDERS})/[\w./-]*)[` ]", prose_of(page)):
        assert (ROOT / path).exists()


def test_the_readme_lists_every_page():
    """Those in a folder of their own may be one more link away."""
    listed = {file for file, _ in links_of(README)} & set(PAGES)
    beyond = {file for page in listed for file, _ in links_of(page)}
    for page in PAGES[1:]:
        assert page in (listed if page.parent.name == "docs" else beyond)
