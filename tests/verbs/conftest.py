import pytest

from tests.parts import train_small


@pytest.fixture(scope="session")
def drift_run(tmp_path_factory):
    """Tests only read it."""
    run = tmp_path_factory.mktemp("runs") / "drift"
    settings = {"reviewer.return_margin": 1, "network.window": 3}
    train_small("tests.verbs.tasks:Drift", run, steps=600, settings=settings)
    return run
