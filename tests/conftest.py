import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which the project may not redistribute."""
    if not os.environ.get("UNJITTER_DATA"):
        pytest.skip("UNJITTER_DATA is not set")
    return Path(os.environ["UNJITTER_DATA"])
