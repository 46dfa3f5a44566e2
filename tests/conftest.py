import importlib.util
import shutil

import pytest
import torch
from hypothesis import settings

from morph_dist import MorphError
from morph_dist.bench import sandbox
from tests.parts import train_small

torch.set_num_threads(1)  # Each of pytest's two processes has a core.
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


def pytest_runtest_setup(item):
    """With --no-skips, what is missing fails the test instead."""
    missing = pytest.fail if item.config.getoption("--no-skips") else pytest.skip
    if item.get_closest_marker("reverb") and not importlib.util.find_spec("reverb"):
        missing("needs the reverb extra")
    if item.get_closest_marker("warp") and not importlib.util.find_spec("mujoco_warp"):
        missing("needs the warp extra")
    if item.get_closest_marker("dm_control") and not importlib.util.find_spec("dm_control"):
        missing("needs dm_control")
    if item.get_closest_marker("namespaces"):
        try:
            sandbox.check_available()
        except MorphError as error:
            missing(str(error))


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="require the extras and namespaces")
