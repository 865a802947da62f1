import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real maps named by BLOCKFORMER_DATA (see docs/results.md)."""
    folder = os.environ.get("BLOCKFORMER_DATA")
    if not folder:
        pytest.skip("BLOCKFORMER_DATA is not set")
    return Path(folder).resolve()
