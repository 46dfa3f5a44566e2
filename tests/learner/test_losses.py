import math

import numpy as np
import pytest
import torch

from morph_dist.control.dispatcher import Dispatcher
from morph_dist.control.networks import Networks
from morph_dist.core.records import Controller, Span, step_dtype
from morph_dist.learner import losses
from morph_dist.learner.batches import trajectories, transitions
from tests.parts import actor_and_learner, small_settings, spec_of

TEMPERATURE = torch.tensor(0.1)


@pytest.fixture(params=["float32", "bf16"])
def trained(request):
    """Networks after a few updates on lift, with a batch of each kind."""
    actor, learner = actor_and_learner("lift", {"replay.megabytes": 1})
    learner.train([actor.collect(learner.networks.weights()).chunk for _ in range(4)], 2)
    sequences, span = learner.store.sample(16, False), small_settings().span
    batch = transitions(sequences, learner.networks, span, 4, torch.float32)
    with torch.autocast("cpu", torch.bfloat16, request.param == "bf16"):
        yield learner, batch, trajectories(sequences, span, 4, "cpu")


def owners(networks):
    moved = (name for name, p in networks.named_parameters() if p.grad is not None and p.grad.any())
    return {name.split(".")[0] for name in moved}


def examples(learner, batch):
    networks = learner.networks
    noise = networks.noise(16, np.random.default_rng(0))
    target = losses.critic_target(networks, learner.targets, batch, noise, 0.0)
    return losses.examples(networks, batch, target, noise)


def test_rule_2_prediction_trains_the_core_and_the_model(trained):
    learner, _, rollout = trained
    losses.model_loss(learner.networks, rollout, torch.rand(16, 4, 16))[0].backward()
    assert owners(learner.networks) == {"core", "model"}


def test_rule_2_td_error_trains_the_critics(trained):
    learner, batch, _ = trained
    losses.critic_loss(learner.networks, examples(learner, batch)).backward()
    assert owners(learner.networks) == {"critics"}
    assert not owners(learner.targets)


@pytest.mark.parametrize("policy", ["goal", "motor"])
def test_rule_2_the_critics_guide_the_policies(trained, policy):
    learner, batch, _ = trained
    loss = getattr(losses, f"{policy}_loss")
    loss(learner.networks, examples(learner, batch), TEMPERATURE, 0.0)[0].backward()
    assert owners(learner.networks) == {f"{policy}_policy"}


def test_rule_3_the_policys_gradient_passes_through_the_dispatcher(trained, monkeypatch):
    learner, batch, _ = trained
    monkeypatch.setattr(losses, "MEAN_PENALTY", 0.0)
    networks = learner.networks
    for rate_limit, reached in ((0.6, True), (0.0, False)):
        networks.zero_grad()
        networks.dispatcher = Dispatcher(0.4, rate_limit)
        losses.motor_loss(networks, examples(learner, batch), torch.tensor(0.0), 0.0)[0].backward()
        assert ("motor_policy" in owners(networks)) == reached


def test_the_rollout_reads_its_own_predictions_and_never_the_real_future(trained):
    learner, _, rollout = trained
    seen = []
    learner.networks.model.register_forward_hook(lambda _, inputs, __: seen.append(inputs[0]))
    uniform = torch.rand(16, 4, 16)
    for batch in (rollout, rollout._replace(next_observation=rollout.next_observation + 1)):
        losses.model_loss(learner.networks, batch, uniform)
    assert torch.equal(torch.stack(seen[:4]), torch.stack(seen[4:]))
    assert not torch.equal(seen[0][:, :153], seen[1][:, :153])


def test_the_target_is_utility_plus_the_discounted_target_critics(trained):
    learner, batch, _ = trained
    networks, critics = learner.networks, learner.targets.critics
    learner.targets.temperature.zero_()
    critics.net.last.zero_()
    critics.net.bias.copy_(torch.tensor([[[2.0]], [[4.0]]]))
    for pessimism, value in ((0.0, 3), (0.5, 2.5), (1.0, 2)):
        noise = networks.noise(16, None)
        target = losses.critic_target(networks, learner.targets, batch, noise, pessimism)
        utility = batch.utility / networks.normaliser.value_unit
        torch.testing.assert_close(target, utility + batch.discount * value)


@pytest.mark.parametrize(
    ("changes", "utility", "discount", "lands_on"),
    [
        ({}, 1 + 1 + 1, 1 / 8, 3),
        ({"cut_off": [0, 1, 0], "acted": [1, 1, 0]}, 1 + 1, 1 / 4, 2),
        ({"terminal": [0, 1, 0], "acted": [1, 1, 0]}, 1 + 1, 0, 2),
        ({"controller": [0, Controller.OTHER, 0], "terminal": [0, 0, 1]}, 1, 1 / 2, 1),
        ({"controller": [Controller.OTHER, 0, 0]}, 1 + 1 + 1, 1 / 8, 3),
        ({"duration_s": [10 * math.log(2), 0, 0]}, 1 + 2 / 4 + 4 / 4, 1 / 4, 3),
    ],
    ids=["whole", "cut-off", "terminal", "another controller", "another first", "uneven time"],
)
def test_rule_5_returns_bootstrap_unless_terminal(changes, utility, discount, lands_on):
    spec = spec_of("tests.toys:Reach")
    sequences = np.zeros((1, 5), step_dtype(spec))
    sequences["observation"][0, :, 0] = np.arange(-1, 4)
    halving_s = spec.discount_tau_s * math.log(2)
    fields = {"acted": True, "utility": [1, 2, 4], "duration_s": halving_s} | changes
    for name, values in fields.items():
        sequences[name][0, 1:4] = values
    networks = Networks(spec, small_settings().network)
    batch = transitions(sequences, networks, Span(1, 3), 3, torch.float32)
    assert batch.utility.item() == pytest.approx(utility)
    assert batch.discount.item() == pytest.approx(discount)
    assert batch.next_window[0, :, 0].tolist() == pytest.approx([lands_on - 1, lands_on], 1e-5)
