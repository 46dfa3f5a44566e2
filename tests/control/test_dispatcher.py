import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from morph_dist.control.dispatcher import Dispatcher
from morph_dist.control.networks import Networks
from tests.parts import actor_and_learner, small_settings, spec_of


def test_known_values():
    requests, state = torch.tensor([0.5, 9, 1, -1]), torch.tensor([0, 0, -1, 1.0])
    commands = Dispatcher(0.4, 0.6).command(requests, state)
    torch.testing.assert_close(commands, torch.tensor([0.2, 0.4, -0.4, 0.4]))


@given(st.lists(st.floats(-50, 50), max_size=20), st.floats(0.01, 1), st.floats(0.01, 2))
def test_commands_stay_within_bounds_and_the_rate_limit(requests, gain, rate_limit):
    state = torch.zeros(1)
    for request in requests:
        command = Dispatcher(gain, rate_limit).command(torch.tensor([request]), state)
        assert command.abs() <= 1
        assert (command - state).abs() <= rate_limit + 1e-6
        state = command


def test_the_learners_filter_matches_what_was_dispatched_in_value_and_derivative():
    actor, learner = actor_and_learner("lift")
    learner.networks.motor_policy.net.bias.detach()[..., 35:] = 3  # Enough noise to be limited.
    steps = actor.collect(learner.networks.weights()).chunk.steps
    request = torch.tensor(steps["request"], requires_grad=True)
    state = torch.tensor(steps["filter_state"])
    dispatcher = Networks(spec_of("lift"), small_settings().network).dispatcher
    command = dispatcher.command(request, state)
    np.testing.assert_array_equal(command.detach(), steps["command"])

    command.sum().backward()
    with torch.inference_mode():
        above, below = (dispatcher.command(request.double() + d, state) for d in (1e-7, -1e-7))
    np.testing.assert_allclose(request.grad, (above - below) / 2e-7, atol=1e-5)
    assert request.grad.unique().tolist() == [0, np.float32(0.4)], "both regimes were met"


def test_the_noise_gain_is_the_deviation_of_filtered_white_noise():
    dispatcher, state = Dispatcher(0.4, 2.0), torch.zeros(20_000)
    source = torch.Generator().manual_seed(0)
    for _ in range(30):
        state = dispatcher.command(0.1 * torch.randn(20_000, generator=source), state)
    assert abs(state.std() / 0.1 - dispatcher.noise_gain) < 0.01
