import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# PyTorch's threads spin while they wait for each other, which is many times slower on a busy machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def data():
    """The folder of public test data that lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public test data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def example():
    return Path(__file__).resolve().parents[1] / "examples" / "noisy.jpg"
