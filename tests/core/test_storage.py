import numpy as np
import pytest

from morph_dist.core import files
from morph_dist.core.checkpoints import Checkpoints
from morph_dist.core.seeds import Purpose, episode_seeds, purpose_of
from tests.parts import assert_same, fingerprint

WEIGHTS = {"w": np.arange(3.0)}


def test_a_tree_of_state_comes_back_whole(tmp_path):
    state = {"a": [np.eye(2), {"b": 2**100, "c": None}], "rows": np.ones(2, [("x", "f4", 3)])}
    files.write_state(tmp_path / "state.npz", state)
    assert_same(files.read_state(tmp_path / "state.npz"), state)


def test_a_pickle_is_never_opened(tmp_path):
    files.write_state(tmp_path / "state.npz", {"a": np.array([print], object)})
    with pytest.raises(ValueError, match="allow_pickle"):
        files.read_state(tmp_path / "state.npz")


def test_a_checkpoint_that_fails_part_way_leaves_the_earlier_ones_alone(tmp_path):
    def blocks():
        yield 0, np.zeros(3)
        raise OSError("No space left on device")

    checkpoints = Checkpoints(tmp_path)
    for number in range(3):
        checkpoints.add(WEIGHTS, {"number": number}, [])
    before = fingerprint(tmp_path)
    with pytest.raises(OSError, match="No space"):
        checkpoints.add(WEIGHTS, {"number": 3}, blocks())
    assert fingerprint(tmp_path) == before
    assert checkpoints.latest().state() == {"number": 2}
    assert files.numbered(tmp_path) == [1, 2]


def test_training_review_and_evaluation_never_share_a_seed():
    seeds = {purpose: episode_seeds(purpose, 0, 200) for purpose in Purpose}
    assert len(np.unique(list(seeds.values()))) == 600
    for purpose, drawn in seeds.items():
        assert (purpose_of(drawn) == purpose).all()
