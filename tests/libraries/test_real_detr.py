import subprocess
import sys

import pytest


@pytest.mark.download
def test_the_real_model_sees_the_cat_and_its_postprocessing_passes(pytestconfig):
    example = pytestconfig.rootpath / "examples" / "real_detr.py"
    run = subprocess.run([sys.executable, example], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "cat 0.9" in run.stdout
    assert "PASS  detr_postprocess" in run.stdout
