import shutil

import pytest
from hypothesis import settings

from tests.parts import train_small

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def lift_run(tmp_path_factory):
    """A short finished run. Tests only read it."""
    run = tmp_path_factory.mktemp("runs") / "lift"
    train_small("lift", run, steps=700)
    return run


@pytest.fixture
def lift_copy(lift_run, tmp_path):
    return shutil.copytree(lift_run, tmp_path / "run")
