import numpy as np
import pytest

from morph_dist import MorphError
from morph_dist.core import files
from morph_dist.core.seeds import Purpose, episode_seeds, purpose_of
from tests.parts import assert_same


def test_a_tree_of_state_comes_back_whole(tmp_path):
    state = {"a": [np.eye(2), {"b": 2**100, "c": None}], "rows": np.ones(2, [("x", "f4", 3)])}
    files.write_state(tmp_path / "state.npz", state)
    assert_same(files.read_state(tmp_path / "state.npz"), state)


def test_a_pickle_is_never_opened(tmp_path):
    files.write_state(tmp_path / "state.npz", {"a": np.array([print], object)})
    with pytest.raises(ValueError, match="allow_pickle"):
        files.read_state(tmp_path / "state.npz")


def test_a_changed_byte_anywhere_is_an_error_or_changes_nothing(tmp_path):
    path, state = tmp_path / "state.npz", {"a": np.arange(1500.0), "b": 7}
    files.write_state(path, state)
    sound, errors = path.read_bytes(), 0
    for place in [*range(700), *range(len(sound) - 300, len(sound))]:
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :])
        try:
            with files.reading(path):
                read = files.read_state(path)
        except MorphError:
            errors += 1
        else:
            assert_same(read, state)
    assert errors > 700


def test_training_review_and_evaluation_never_share_a_seed():
    seeds = {purpose: episode_seeds(purpose, 0, 200) for purpose in Purpose}
    assert len(np.unique(list(seeds.values()))) == 600
    for purpose, drawn in seeds.items():
        assert (purpose_of(drawn) == purpose).all()
