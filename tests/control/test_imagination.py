import numpy as np
import pytest
import torch

from morph_dist.control.networks import Noise
from morph_dist.control.normaliser import CLIP
from morph_dist.control.planning import sensitivity
from morph_dist.control.planning.factors import Factors, Layout
from morph_dist.control.planning.imagination import Imagination
from tests.parts import spec_of
from tests.planning import scrambled, situation_of


def advance(networks, window, state, command, uniform):
    drive = networks.dispatcher.drive(command, state)
    prediction = networks.model(networks.features(window, state), drive)
    observation = networks.model.imagine(prediction, uniform).clamp(-CLIP, CLIP)
    return torch.cat([window[:, 1:], observation[:, None]], 1), prediction


@pytest.mark.parametrize("task", ["lift", "tests.toys:Reach"])
def test_the_compiled_loop_gives_the_networks_own_numbers(task):
    networks, worlds, steps = scrambled(task), 53, 5
    spec, situation, random = networks.spec, situation_of(networks, 53), np.random.default_rng(1)
    motor = np.zeros((worlds, steps + 1, spec.action_size), np.float32)
    motor[:, :2] = random.normal(size=motor[:, :2].shape)
    contact = random.logistic(size=(worlds, steps, len(networks.model.touch)))
    channels = np.arange(spec.observation_size)
    futures = Imagination(networks).futures(situation, motor[:, None, :2], contact, 0.0, channels)

    window, state, goal = map(torch.from_numpy, situation)
    window, lasts, total = networks.normaliser(window), 1, 0
    for time in range(steps + 1):
        features = networks.features(window, state)
        noise = Noise(torch.zeros(worlds, 4), torch.from_numpy(motor[:, time]))
        choice = networks.choose(features, state, goal, noise)
        discount = lasts * float(spec.discount(np.array(time * spec.decision_s)))
        if time == 0:
            np.testing.assert_allclose(futures.request[:, 0], choice.request.value, atol=2e-4)
            np.testing.assert_array_equal(futures.goal[:, 0], choice.goal)
        if time == steps:
            break
        uniform = torch.from_numpy(contact[:, time]).sigmoid()
        window, prediction = advance(networks, window, state, choice.command, uniform)
        np.testing.assert_allclose(futures.channels[:, 0, time], window[:, -1], atol=1e-3)
        total += discount * prediction.mean[:, -1] * networks.normaliser.utility_unit
        lasts = lasts * (1 - prediction.terminal_logit.sigmoid())
        state, goal = choice.command, choice.goal
    drive = networks.dispatcher.drive(choice.command, state)
    value = networks.critics(features, networks.goals(choice.goal), drive).mean(0)
    value *= discount * networks.normaliser.value_unit
    np.testing.assert_allclose(futures.utility_sum[:, 0], total, atol=2e-3)
    np.testing.assert_allclose(futures.terminal_value[:, 0], value, atol=2e-3)
    assert len(set(futures.goal[:, 0])) > 2, "the goal policy had choices to make"


def test_a_probe_finds_the_models_jacobian():
    networks = scrambled()
    situation, channels = situation_of(networks, 1), Layout(networks.spec).channels[:11]
    held = 0.9 * situation.filter_state
    found = sensitivity.probe(Imagination(networks), situation, channels, np.ones(2), 3e-3, held)

    def relation(request):
        window, state = (torch.from_numpy(part) for part in situation[:2])
        window = networks.normaliser(window)
        for _ in range(2):
            command = networks.dispatcher.command(request, state)
            window, state = advance(networks, window, state, command, 0.5)[0], command
        return window[0, -1, channels]

    exact = torch.autograd.functional.jacobian(relation, torch.from_numpy(held))[:, 0].numpy()
    assert np.linalg.norm(found.jacobian[0, :-1] - exact) < 0.05 * np.linalg.norm(exact)


def test_the_correction_is_weighted_ridge_regression_that_skips_free_outputs():
    jacobian = np.array([[[2.0, 0], [0, 1], [5, 5]]])
    discrepancy, weights = np.array([[1, 4, np.nan]]), np.array([1, 3, 1])
    found = sensitivity.correction(jacobian, discrepancy, weights, ridge=1)
    np.testing.assert_allclose(found, [[2 / 5, 12 / 4]])


def test_a_task_has_the_factors_that_its_senses_allow():
    assert list(Layout(spec_of("lift")).factors)[:2] == ["hand_object", "body_support"]
    assert not Layout(spec_of("tests.toys:Reach")).factors


def test_a_steady_miss_persists_a_jolt_does_not_and_a_new_episode_forgets_both():
    networks = scrambled()
    for weights in (networks.model.net.last, networks.model.net.bias):
        weights.zero_()
    factors, (window, state, goal) = Factors(networks, 2), situation_of(networks, 2)
    channel, window = factors.layout.channels[0], np.zeros_like(window)
    factors.observe(window[:, -1], np.ones(2, bool))
    desired = np.full_like(factors.relation, np.nan)
    desired[:, 0] = 5
    factors.desire(np.arange(2), desired)
    for time in range(60):
        factors.expect(situation_of(networks, 2)._make([window, state, goal]), state)
        window[:, :, channel] += [[0.05], [3.0 * (time == 50)]]
        factors.observe(window[:, -1], np.zeros(2, bool))
    # The model expects no change, with a deviation of 1 / e.
    np.testing.assert_allclose(factors.innovation[:, 0], [0.05 * np.e, 0], atol=1e-4)
    steady, jolted = factors.persistent_innovation[:, 0]
    assert steady == pytest.approx(0.05 * np.e * (1 - 1 / np.e), rel=1e-3)
    assert 0 < jolted < steady / 2
    np.testing.assert_allclose(factors.discrepancy[:, :2], [[2, 0], [2, 0]], atol=1e-4)
    assert factors.change[0, 0] == pytest.approx(1, rel=1e-3) == -factors.progress[0, 0]
    factors.observe(window[:, -1], np.array([True, False]))
    assert not factors.persistent_innovation[0].any()
    assert np.isnan(factors.targets()[:, 0]).tolist() == [True, False]
