import time

import numpy as np
import pytest
import torch

import morph_dist
from morph_dist import MorphError
from morph_dist.control.networks import Networks
from morph_dist.core.settings import LearnerSettings, NetworkSettings
from morph_dist.learner import losses
from morph_dist.learner.adam import Adam
from morph_dist.learner.shampoo import LONGEST_SIDE, STEP_SIZE, Shampoo
from morph_dist.learner.updates import FIRST_TEMPERATURE, MOST_ENTROPY, settled_rate
from tests.parts import actor_and_learner, assert_same, spec_of, train_small

REACH = "tests.toys:Reach"


def taught(changes=None, task=REACH, rounds=1):
    actor, learner = actor_and_learner(task, changes)
    chunks = [actor.collect(learner.networks.weights()).chunk for _ in range(8)]
    return learner, chunks, learner.train(chunks, rounds), learner.hardware()


def test_a_tiny_task_is_learned(tmp_path):
    train_small(REACH, tmp_path, steps=4000, settings={"replay.samples_per_insert": 12})
    assert morph_dist.evaluate(tmp_path, episodes=20, release=0)["mean_return"] < 10
    assert morph_dist.evaluate(tmp_path, episodes=20)["mean_return"] > 17


def test_the_world_model_learns_and_its_tickets_show_it():
    actor, learner = actor_and_learner(REACH, {"learner.model_every": 1})
    chunks = [actor.collect(learner.networks.weights()).chunk for _ in range(8)]
    later = actor.collect(learner.train(chunks, 200).weights).chunk
    assert np.median(later.steps["score"]) < np.median(chunks[-1].steps["score"]) - 1


def test_rule_4_only_real_experience_is_in_replay_and_the_goal_ring():
    learner, chunks, _, _ = taught({"replay.megabytes": 2}, "lift", rounds=3)
    real = {row.tobytes() for chunk in chunks for row in chunk.rows["observation"].reshape(-1, 153)}
    goals = learner.goal_ring.rows[: learner.goal_ring.count]
    assert len(goals) == 8
    assert all(row.tobytes() in real for row in goals["observation"].reshape(-1, 153))
    assert (goals["seed"] == goals["seed"][:, :1]).all()
    sent = np.concatenate([chunk.rows.T.ravel() for chunk in chunks])
    assert np.array_equal(learner.store.block(f"0-{len(sent)}")["rows"], sent)


def test_goals_are_encoded_afresh_by_the_core_that_reads_them():
    learner, _, lesson, _ = taught(rounds=2)
    networks, count = learner.networks, learner.goal_ring.count
    windows = networks.normaliser(torch.tensor(learner.goal_ring.rows["observation"][:count]))
    expected = networks.core(windows).detach()
    np.testing.assert_allclose(lesson.weights["goals.embeddings"][:count], expected)
    assert not torch.allclose(learner.targets.goals.embeddings[:count], expected)


def test_a_candidate_differs_from_the_trained_weights_by_its_averaged_motor_policy():
    name, changes = (
        "motor_policy.net.last",
        {"learner.candidate_rate": 0.5, "learner.target_every": 8},
    )
    first = taught(changes, rounds=0)[2].weights[name]
    lesson = taught(changes, rounds=1)[2]
    expected = first / 16 + lesson.weights[name] * 15 / 16
    np.testing.assert_allclose(lesson.candidate[name], expected, atol=1e-7)
    moved = (n for n, array in lesson.weights.items() if (array != lesson.candidate[n]).any())
    assert {n.split(".")[0] for n in moved} == {"motor_policy"}


@pytest.mark.parametrize("slowed", ["critic_loss", "critic_target"])
def test_the_timing_of_the_two_threads_changes_nothing(monkeypatch, slowed):
    usual, loss = taught(rounds=3)[0], getattr(losses, slowed)
    monkeypatch.setattr(losses, slowed, lambda *parts: time.sleep(0.01) or loss(*parts))
    assert_same(taught(rounds=3)[0].state(), usual.state())


def descend(optimiser, loss):
    optimiser.step(torch.autograd.grad(loss, optimiser.weights))


def test_adam_takes_pytorchs_own_steps():
    ours, theirs = (torch.nn.Parameter(torch.arange(6.0).view(2, 3)) for _ in range(2))
    adam, reference = Adam([ours], 0.1, most_norm=2), torch.optim.AdamW([theirs], 0.1)
    for step in range(5):
        descend(adam, (ours.T * torch.tensor([step, 0.1])).sin().sum())
        reference.zero_grad()
        (theirs.T * torch.tensor([step, 0.1])).sin().sum().backward()
        torch.nn.utils.clip_grad_norm_(theirs, 2)
        reference.step()
    torch.testing.assert_close(ours, theirs)


def ill_conditioned_error(optimiser_of):
    source = torch.Generator().manual_seed(0)
    mixing = torch.linalg.qr(torch.randn(32, 32, generator=source))[0]
    inputs = torch.randn(1, 256, 32, generator=source) * torch.logspace(0, -1.5, 32) @ mixing
    truth = 0.1 * torch.randn(1, 32, 8, generator=source)
    weight = torch.nn.Parameter(torch.zeros(1, 32, 8))
    optimiser = optimiser_of([weight])
    for _ in range(200):
        descend(optimiser, (inputs @ (weight - truth)).square().mean())
    return ((weight - truth).norm() / truth.norm()).item()


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_shampoo_finds_what_correlated_inputs_hide_from_adam(precision):
    whitened = ill_conditioned_error(lambda weights: Shampoo(weights, lambda _: 0.004, precision))
    assert whitened < 0.5 * ill_conditioned_error(lambda weights: Adam(weights, 0.004))


@pytest.mark.parametrize("shape", [(2, 5, 3), (1, 1, 1), (1, LONGEST_SIDE + 1, 2)])
@pytest.mark.parametrize("scale", [1e-6, 1e3])
def test_a_shampoo_step_goes_downhill_by_a_fixed_size(shape, scale):
    weight = torch.nn.Parameter(torch.zeros(shape))
    slope = scale * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    descend(Shampoo([weight], lambda _: 0.1, torch.float32), (weight * slope).sum())
    sizes = weight.detach().square().mean((1, 2)).sqrt()
    np.testing.assert_allclose(sizes, 0.1 * STEP_SIZE, rtol=1e-4)
    assert ((weight * slope).sum((1, 2)) < 0).all()


def test_shampoo_follows_its_rate_and_starts_again_when_it_forgets():
    weight = torch.nn.Parameter(torch.zeros(1, 1, 1))
    shampoo, places = Shampoo([weight], lambda step: 1e-3 / step, torch.float32), [0]
    for step in range(4):
        if step == 3:
            shampoo.forget()
        descend(shampoo, -weight.sum())
        places.append(weight.item())
    np.testing.assert_allclose(np.diff(places) / (1e-3 * STEP_SIZE), [1, 1 / 2, 1 / 3, 1], 1e-3)


@pytest.mark.parametrize(("width", "shares"), [(128, [1, 1, 0.5, 0.4]), (256, [1, 0.5, 0.25, 0.2])])
def test_the_rate_settles_and_a_narrow_network_keeps_more_of_it(width, shares):
    settings = LearnerSettings()
    rates = [settled_rate(settings, width, updates) for updates in (0, 3000, 9000, 10**6)]
    np.testing.assert_allclose(rates, settings.learning_rate * np.array(shares))


@pytest.mark.parametrize(("task", "width"), [(REACH, 128), ("lift-oracle", 256)])
def test_a_small_observation_gets_narrow_networks(task, width):
    networks = Networks(spec_of(task), NetworkSettings())
    assert networks.critics.net.second.shape == (2, width, width)


def test_shampoo_stays_still_without_a_gradient():
    weight = torch.nn.Parameter(torch.ones(1, 3, 3))
    descend(Shampoo([weight], lambda _: 0.1, torch.float32), (0 * weight).sum())
    assert (weight == 1).all()


@pytest.mark.parametrize(("cooling", "last"), [(0, 1e-5), (200, FIRST_TEMPERATURE / 16)])
def test_the_temperature_falls_to_its_cooling_curve_or_else_to_its_bound(cooling, last):
    changes = {"learner.entropy_target": -10, "learner.policy_every": 1}
    lesson = taught(changes | {"learner.cooling_updates": cooling}, rounds=100)[2]
    assert lesson.samples["policy/temperature"][-1] == pytest.approx(last, rel=0.05)


def test_slow_cooling_gives_way_where_it_would_drown_the_task(monkeypatch):
    monkeypatch.setattr("morph_dist.learner.updates.FIRST_TEMPERATURE", 1.0)
    changes = {"learner.cooling_updates": 10**9, "learner.policy_every": 1}
    samples = taught(changes, rounds=100)[2].samples
    assert np.mean(samples["policy/motor_entropy"][-100:]) == pytest.approx(MOST_ENTROPY, abs=0.1)


def test_bf16_updates_stay_close_to_float32_ones():
    _, _, plain, _ = taught()
    _, _, half, paths = taught({"learner.precision": "bf16"})
    assert paths == "on cpu in bf16"
    assert half.samples["loss/critics"] != plain.samples["loss/critics"]
    np.testing.assert_allclose(
        half.samples["loss/critics"], plain.samples["loss/critics"], rtol=0.1
    )


def test_weights_that_are_not_finite_never_leave_the_learner():
    learner, *_ = taught()
    learner.networks.critics.net.bias.detach().fill_(np.inf)
    with pytest.raises(MorphError, match="diverged"):
        learner.train([], 1)
