import math

import numpy as np
import pytest
import torch
from torch import distributions

from morph_dist.control.goals import ARCHIVE, GoalPolicy, GoalTable
from morph_dist.control.motor import MotorPolicy
from morph_dist.control.normaliser import Normaliser
from morph_dist.control.temporal import Core, temporal_basis
from morph_dist.control.world_model import Prediction, WorldModel
from morph_dist.core.records import NO_GOAL, Chunk, step_dtype
from morph_dist.core.settings import NetworkSettings
from morph_dist.core.spec import Sense, TaskSpec, UtilityChannel

SENSES = (Sense("wide", 10, relations=2), Sense("narrow", 1), Sense("touch", 2, touch=True))
REWARD = (UtilityChannel("reward", 1, "event", bounded=False),)
SPEC = TaskSpec("0", SENSES, 1, 0.05, 10, 1.0, REWARD)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_basis_on_a_constant_and_a_step():
    basis = temporal_basis(3, (1 / math.log(2),))
    torch.testing.assert_close(basis @ torch.full([3], 7.0), torch.tensor([0, 7.0]))
    torch.testing.assert_close(basis @ torch.tensor([0, 1, 1.0]), torch.tensor([0.25, 0.75]))


def test_the_core_reads_the_newest_input_and_its_basis():
    core, window = Core(SPEC, NetworkSettings()), torch.randn(5, 4, 13)
    views = torch.cat([window[:, -1:], core.basis @ window], 1)
    hidden = torch.einsum("rvc,hvc->rh", views, core.view_weights)
    torch.testing.assert_close(core(window), core.output(hidden.relu()).tanh())
    assert core.direct(window).shape == (5, 13 + 4 * 2)


def test_the_normaliser_has_the_moments_of_all_it_has_seen_and_leaves_touch_alone():
    normaliser, data = Normaliser(SPEC), torch.rand(300, 13) + torch.linspace(0, 3, 300)[:, None]
    for part, utility in zip(data.split([1, 99, 200]), (1.0, -4.0, 2.0), strict=True):
        rows = np.zeros((1 + len(part), 1), step_dtype(SPEC))
        rows["observation"][1:, 0], rows["utility"], rows["acted"] = part, utility, True
        normaliser.update(Chunk(0, 0, 1, rows).digest(window=1))
    normal = normaliser(data)
    torch.testing.assert_close(normal[:, :11].mean(0), torch.zeros(11), atol=1e-4, rtol=0)
    torch.testing.assert_close(
        normal[:, :11].std(0, correction=0), torch.ones(11), atol=1e-4, rtol=0
    )
    torch.testing.assert_close(normal[:, 11:], data[:, 11:])
    assert normaliser.utility_unit == 4


def test_a_requests_probability_is_that_of_a_squashed_gaussian():
    policy, inputs = MotorPolicy(6, 2, 3, 16), (torch.randn(9, 6), torch.randn(9, 2))
    request = policy(*inputs, torch.randn(9, 3))
    std = policy(*inputs, torch.ones(9, 3)).value.atanh() - request.mean
    normal = distributions.Normal(request.mean, std)
    squashed = distributions.TransformedDistribution(normal, distributions.TanhTransform())
    expected = squashed.log_prob(request.value).sum(1)
    torch.testing.assert_close(request.log_probability, expected, atol=1e-3, rtol=0)


def test_the_shortlist_is_the_carried_goal_and_the_ring_each_once():
    table = GoalTable(ring_size=3, embedding_size=2, observation_size=1)
    table.count.fill_(10)
    goals, offered = table.shortlist(torch.tensor([2, 8]))
    assert goals[0][offered[0]].tolist() == [2, 9, 8, 7]
    assert goals[1][offered[1]].tolist() == [8, 9, 7]
    probabilities = GoalPolicy(4, 2)(torch.randn(2, 4), table, goals, offered).exp()
    torch.testing.assert_close(probabilities[1], torch.tensor([1, 1, 0, 1]) / 3)


def test_a_goal_whose_slot_was_reused_does_not_pass_for_the_new_one():
    table = GoalTable(3, 1, 1)
    table.embeddings.fill_(1)
    table.count.fill_(ARCHIVE + 5)
    assert table(torch.tensor([NO_GOAL, 4, 5, ARCHIVE + 4]))[:, 0].tolist() == [0, 0, 1, 1]


def surprise_at(mean, observation):
    prediction = Prediction(mean[None], torch.zeros(1, 14), torch.zeros(1, 2), torch.zeros(1))
    outcome = observation[None], torch.zeros(1), torch.tensor([False])
    return WorldModel(SPEC, 13, 8).surprise(prediction, *outcome)


def test_each_sense_weighs_the_same_however_wide():
    wide, narrow = torch.zeros(2, 13)
    wide[:10], narrow[10] = 2, 2
    for observation in (wide, narrow):
        assert surprise_at(torch.zeros(14), observation).senses.item() == pytest.approx(2)


def test_touch_is_scored_only_given_contact():
    mean, touched = torch.zeros(14), torch.zeros(13)
    mean[11:13], touched[11] = 3, 1
    assert surprise_at(mean, torch.zeros(13)).senses == 0
    assert surprise_at(mean, touched).senses == 1
    assert surprise_at(mean, touched).contact.item() == pytest.approx(math.log(2))


def test_imagined_contacts_are_drawn_not_averaged():
    logit = torch.full([2000, 2], math.log(0.3 / 0.7))
    prediction = Prediction(torch.full([2000, 14], 2.0), None, logit, None)
    touch = WorldModel(SPEC, 13, 8).imagine(prediction, torch.rand(2000, 2))[:, 11:]
    assert touch.unique().tolist() == [0, 2]
    np.testing.assert_allclose((touch > 0).float().mean(), 0.3, atol=0.03)
