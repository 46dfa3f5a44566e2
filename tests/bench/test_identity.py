import json

import pytest

import morph_dist
from morph_dist.bench.identity.experiment import PRODUCT, misses
from morph_dist.bench.identity.stream import Appearance, Verdict, score


def test_the_short_form(tmp_path):
    result = morph_dist.bench("identity", out=tmp_path, count=1, objects=4)
    assert (result["reidentification"], result["false_merges"]) == (1, 0)
    assert len(result["table"]) == 6
    assert json.loads((tmp_path / "identity.json").read_text())["0"]["chosen_looks"]["right"] == 1
    assert (tmp_path / "identity.png").stat().st_size


def test_a_split_a_merge_and_no_answer_are_all_failures():
    numbers, identities = [2, 3, 2, 2, 3, 3], [0, 1, 0, 2, 0, None]
    figures = score([Appearance(n, None, False) for n in numbers], map(Verdict, identities))
    assert figures["reidentification"] == 1 / 4
    assert figures["false_merges"] == 1 / 6
    assert figures["identities_per_object"] == 3 / 2


@pytest.mark.parametrize(
    "flaw", [{"reidentification": 0.969}, {"false_merges": 0.011}, {"identities_per_object": 1.11}]
)
def test_a_missed_gate_is_named(flaw):
    product = {"reidentification": 0.97, "false_merges": 0.01, "identities_per_object": 1.1}
    run = {"calibration_error": 0.05, "chosen_looks": {"looks": 1}, "random_looks": {"looks": 2}}
    assert misses(run | {"methods": {PRODUCT: product}}) == []
    assert len(misses(run | {"methods": {PRODUCT: product | flaw}})) == 1
