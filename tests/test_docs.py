"""The docs are current, and their links resolve. tests/docs runs their examples."""

import re

import pytest

import detspec
from docs.generate import DOCS, ROOT, claim_tests, pages
from tests.docs.manual import FENCE, PAGES


def test_generated_pages_are_current():
    generated = pages()
    stale = [path.name for path, text in generated.items() if path.read_text() != text]
    assert not stale, "run: python docs/generate.py"
    assert set((DOCS / "specification").iterdir()) <= set(generated)


def test_every_claim_has_a_test_and_every_marked_test_a_claim():
    ids = [claim.id for claim in detspec.spec.claims()]
    assert sorted(ids) == sorted(claim_tests())


def _prose(page):
    return re.sub(FENCE, "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def _anchors(page):
    titles = re.findall(r"^#+ (.*)", _prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", _prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or target.suffix != ".md" or anchor in _anchors(target), anchor


def test_the_readmes_picture_is_of_the_finding_beside_it():
    expected = re.search(r"Expected +\[(.*)\]", (ROOT / "README.md").read_text())[1]
    keeps = re.sub(r"\d+", r"#\g<0>", expected)
    assert f"Expected: keeps {keeps}" in (DOCS / "counterexample.svg").read_text()
