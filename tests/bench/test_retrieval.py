import json

import numpy as np
import pytest

import morph_dist
from morph_dist import MorphError
from morph_dist.bench import retrieval
from morph_dist.perception.index import Index


def test_a_small_memory_of_real_keys_is_searched_exactly(tmp_path):
    result = morph_dist.bench("retrieval", out=tmp_path, count=1000)
    assert [row["anchors"] for row in result["table"]] == [100, 1000]
    assert all(row["recall_at_1"] == row["recall_at_10"] == 1 for row in result["table"])
    assert json.loads((tmp_path / "retrieval.json").read_text())["table"] == result["table"]
    assert (tmp_path / "retrieval.png").stat().st_size


def test_an_index_that_loses_the_nearest_anchor_fails(tmp_path, monkeypatch):
    class Careless(Index):
        def search(self, keys, count):
            return tuple(part[:, 1:] for part in super().search(keys, count + 1))

    keys = np.random.default_rng(0).random((50, 21, 8), np.float32)
    monkeypatch.setattr(retrieval, "sample_keys", lambda *_: keys)
    monkeypatch.setattr(retrieval, "Index", Careless)
    result = morph_dist.bench("retrieval", out=tmp_path, count=1000)
    row = result["table"][-1]
    assert (result["ok"], row["recall_at_1"], row["recall_at_10"]) == (False, 0, 0.9)


@pytest.mark.parametrize("options", [{"count": 5}, {"shapes": "."}, {"objects": 20}])
def test_options_that_do_not_fit_are_named(tmp_path, options):
    with pytest.raises(MorphError, match=next(iter(options))):
        morph_dist.bench("retrieval", out=tmp_path, **options)
