import math

import numpy as np
import pytest
import torch

from morph_dist.cluster import assembly
from morph_dist.cluster.needs import with_gpus
from morph_dist.core.presets import override
from morph_dist.core.settings import Settings
from morph_dist.learner import graphs
from tests.elsewhere import DEVICE, Elsewhere
from tests.parts import actor_and_learner, assert_same, small_settings, spec_of

REACH = "tests.toys:Reach"
WARP = {"actor.simulator": "warp"}


@pytest.mark.parametrize(
    ("gpus", "changes", "shares"),
    [
        (0, WARP, (0, 0, 0)),
        (1, {}, (0.5, 0.125, 0)),
        (1, WARP, (0.5, 0.125, 0.25)),
        (4, WARP | {"actors": 3}, (0.5, 0.125, 1)),
        (4, WARP | {"actors": 4}, (0.5, 0.125, 0.5)),
        (1, {"learner.gpus": 1}, (1, 0, 0)),
        (1, {"learner.device": "cpu"}, (0, 0.125, 0)),
        (0, {"learner.device": "cuda"}, (0.5, 0, 0)),
    ],
)
def test_free_gpus_are_shared_among_the_roles_that_can_use_them(gpus, changes, shares):
    placed = with_gpus(override(Settings(), changes), gpus)
    assert (placed.learner.gpus, placed.reviewer.gpus, placed.actor.gpus) == shares


@pytest.mark.filterwarnings("ignore:.*copying from a non-meta parameter")
def test_a_run_moves_to_another_device_and_back(monkeypatch):
    actor, home = actor_and_learner(REACH)
    chunks = [actor.collect(home.networks.weights()).chunk for _ in range(8)]
    spec, settings, first = spec_of(REACH), small_settings(), home.state()
    lesson = home.train(chunks, 2)
    here = assembly.build_reviewer(REACH, spec, settings).review(lesson.candidate, {}, None, False)
    monkeypatch.setattr(assembly, "device_for", lambda *_: DEVICE)
    monkeypatch.setattr(torch.__future__, "_overwrite_module_params_on_conversion", True)
    with Elsewhere():
        away = assembly.build_learner(spec, settings)
        away.restore(first)
        abroad = away.train(chunks, 2)
        reviewer = assembly.build_reviewer(REACH, spec, settings)
        there = reviewer.review(lesson.candidate, {}, None, False)
        last = away.state()
    assert away.hardware() == "on meta in float32"
    for name, array in lesson.candidate.items():
        np.testing.assert_allclose(abroad.candidate[name], array, atol=1e-4)
    assert there.review.evidence.mean_return == pytest.approx(here.review.evidence.mean_return)
    assert there.calibration.keys() == here.calibration.keys()
    home.restore(last)
    assert_same(home.state(), last)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("precision", ["float32", "bf16"])
def test_cuda_graphs_train_as_eager_pytorch_does(monkeypatch, precision):
    def trained():
        changes = {"learner.precision": precision, "learner.target_every": 3}
        actor, learner = actor_and_learner("lift-oracle", changes)
        first = learner.networks.weights()
        learner.train([actor.collect(first).chunk for _ in range(8)], 6)
        learner.return_to(first)
        return learner.train([actor.collect(first).chunk], 6)

    replays = []
    replay = torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    graphed, count = trained(), len(replays)
    monkeypatch.setattr(graphs, "EAGER_CALLS", math.inf)
    eager = trained()
    assert len(replays) == count > 100
    for tag, values in eager.samples.items():
        np.testing.assert_allclose(graphed.samples[tag], values, 1e-3, 1e-5, err_msg=tag)
    for name, array in eager.candidate.items():
        np.testing.assert_allclose(graphed.candidate[name], array, atol=1e-4, err_msg=name)
