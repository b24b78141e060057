"""Our GitHub workflow, and the one that the manual offers."""

import shutil
import subprocess

import pytest

from tests.docs.manual import PAGES, ROOT, examples_of

WORKFLOWS = {path.name: path.read_text() for path in (ROOT / ".github" / "workflows").iterdir()} | {
    str(one): one.text for page in PAGES for one in examples_of(page) if one.language == "yaml"
}


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint, as from conda-forge")
@pytest.mark.parametrize("name", WORKFLOWS)
def test_actionlint_accepts_it(name):
    ran = subprocess.run(["actionlint", "-"], input=WORKFLOWS[name], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
