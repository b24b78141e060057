"""The docs are current, and their examples hold."""

import re

import numpy as np
import pytest

import detspec
from docs.generate import DOCS, ROOT, claim_tests, pages

PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def test_generated_pages_are_current():
    generated = pages()
    stale = [path.name for path, text in generated.items() if path.read_text() != text]
    assert not stale, "run: python docs/generate.py"
    assert set((DOCS / "specification").iterdir()) <= set(generated)


def test_every_claim_has_a_test_and_every_marked_test_a_claim():
    ids = [claim.id for claim in detspec.spec.claims()]
    assert sorted(ids) == sorted(claim_tests())


@every_page
def test_examples_run_and_links_resolve(page, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    text, scope = page.read_text(), {"__name__": "example", "np": np, "detspec": detspec}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(block, scope)
    prose = re.sub(r"^```.*?^```", "", text, flags=re.DOTALL | re.MULTILINE)
    for target in re.findall(r"\]\((?!https?:)([\w./-]+)[#)]", prose):
        assert (page.parent / target).exists(), target
