import os
from pathlib import Path

import pytest


@pytest.fixture
def public():
    """The folder of public annotations and detections."""
    folder = os.environ.get("DETSPEC_DATA")
    if not (folder and Path(folder).is_dir()):
        pytest.skip("DETSPEC_DATA does not name the folder of public data")
    return Path(folder)
