"""The policies, the dispatcher and the world model as one compiled loop.

It restates their forward passes, because sixty steps of PyTorch's calls alone outlast the deadline.
A test holds the two to the same numbers.
"""

from typing import NamedTuple

import numpy as np

from morph_dist.control.fused import VARIANCE_FLOOR
from morph_dist.control.kernels import kernel
from morph_dist.control.motor import LOG_STD_HIGH, LOG_STD_LOW
from morph_dist.control.normaliser import CLIP
from morph_dist.control.products import TILE_ROWS, multiply, room
from morph_dist.control.world_model import LEAST_TOUCH

BLOCK_ROWS = 4 * TILE_ROWS
"""Rolled together to the end, so that their state stays in the cache."""
_ONE, _ZERO, _CLIP = np.float32(1), np.float32(0), np.float32(CLIP)


class Head(NamedTuple):
    """A perceptron's packed layers."""

    first: np.ndarray
    second: np.ndarray
    last: np.ndarray
    bias: np.ndarray


class Frozen(NamedTuple):
    """The networks, as the loop reads them."""

    basis: np.ndarray
    relations: np.ndarray
    touch: np.ndarray
    core_first: np.ndarray
    core_last: np.ndarray
    core_bias: np.ndarray
    goal_head: np.ndarray
    """Its first input is the constant 1."""
    motor: Head
    model: Head
    """Its outputs are the observation's change, the utility, and the logits of the contacts and
    of the ending."""
    gain: np.float32
    rate_limit: np.float32


class Start(NamedTuple):
    """Each `[row, ...]`."""

    window: np.ndarray
    filter_state: np.ndarray
    goals: np.ndarray
    """The shortlist's embeddings, `[row, place, embedding]`. The ring follows the first place."""
    carried_place: np.ndarray
    """The first only if the carried goal is not in the ring."""
    goal_noise: np.ndarray
    """Minus infinity at a place that is empty."""
    motor_noise: np.ndarray
    """`[row, time, actuator]`, and zero after its end."""
    contact_noise: np.ndarray
    """Logistic, `[row, time, contact]`. Its length is the horizon."""


class Trace(NamedTuple):
    """Each `[row, ...]`. The loop fills it."""

    utility: np.ndarray
    ending_logit: np.ndarray
    speed: np.ndarray
    touches: np.ndarray
    channels: np.ndarray
    """Those that were asked for, `[row, time, channel]`."""
    first_request: np.ndarray
    first_place: np.ndarray
    last_choice: np.ndarray
    """The features, goal and drive at the horizon, which the critics can value."""


@kernel
def roll(net: Frozen, start: Start, channels: np.ndarray, is_open: bool, trace: Trace) -> None:
    """If `is_open`, the motor noise is the request itself, and no policy acts."""
    total = len(start.window)
    if not total:
        return
    blocks = -(-total // BLOCK_ROWS)
    size = -(-total // (blocks * TILE_ROWS)) * TILE_ROWS
    for first in range(0, total, size):
        _roll_block(net, start, channels, is_open, trace, first, min(size, total - first))


@kernel
def _roll_block(
    net: Frozen,
    start: Start,
    channels: np.ndarray,
    is_open: bool,
    trace: Trace,
    first: int,
    count: int,
) -> None:
    rows = -(-count // TILE_ROWS) * TILE_ROWS
    _, length, size = start.window.shape
    actuators, embedding = start.filter_state.shape[1], len(net.core_bias)
    horizon = start.contact_noise.shape[1]
    # A row of `inputs` is 1, the features, and then the goal or the drive.
    core_at = net.goal_head.shape[1] - embedding
    filter_at, extra_at = core_at - actuators, core_at + embedding
    inputs = np.zeros((rows, extra_at + max(actuators, embedding)), np.float32)
    inputs[:, 0] = 1
    inputs[:count, filter_at:core_at] = start.filter_state[first : first + count]
    window = np.zeros((rows, length, size), np.float32)
    window[:count] = start.window[first : first + count]
    flat = window.reshape(rows, length * size)
    core_hidden, core = room(rows, net.core_first), room(rows, net.core_last)
    query, motor = room(rows, net.goal_head), room(rows, net.motor.last)
    hidden, deeper = room(rows, net.motor.first), room(rows, net.motor.second)
    predicted = room(rows, net.model.last)
    places = start.carried_place[first : first + count].copy()
    request, command = np.zeros(actuators, np.float32), np.zeros((rows, actuators), np.float32)

    for time in range(horizon + 1):
        multiply(flat, net.core_first, core_hidden)
        _rectify(core_hidden)
        multiply(core_hidden, net.core_last, core)
        for row in range(count):
            _direct(net, window[row], inputs[row, 1:])
            _squash(core[row], net.core_bias, inputs[row, core_at:extra_at])

        multiply(inputs, net.goal_head, query)
        for row in range(count):
            goals = start.goals[first + row]
            places[row] = _choose(query[row], goals, start.goal_noise[first + row], places[row])
            _copy(goals[places[row]], inputs[row, extra_at:])
        if not is_open:
            _forward(net.motor, inputs, hidden, deeper, motor)

        for row in range(count):
            noise = start.motor_noise[first + row]
            if is_open:
                _copy(noise[min(time, len(noise) - 1)], request)
            else:
                if time < len(noise):
                    _sample(motor[row], net.motor.bias, noise[time])
                _squash(motor[row], net.motor.bias, request)
            if time == 0:
                _copy(request, trace.first_request[first + row])
                trace.first_place[first + row] = places[row]
            if time == horizon:
                _copy(inputs[row, 1 : extra_at + embedding], trace.last_choice[first + row])
            state, drive = inputs[row, filter_at:core_at], inputs[row, extra_at:]
            _dispatch(net, request, state, command[row], drive)
            if time == horizon:
                _copy(drive[:actuators], trace.last_choice[first + row, -actuators:])
        if time == horizon:
            break

        _forward(net.model, inputs, hidden, deeper, predicted)
        for row in range(count):
            at, outputs, newest = first + row, predicted[row], window[row, -1]
            _add(net.model.bias, outputs)
            _copy(command[row], inputs[row, filter_at:])
            for older in range(length - 1):
                _copy(window[row, older + 1], window[row, older])
            trace.touches[at, time] = _imagine(net, outputs, start.contact_noise[at, time], newest)
            trace.speed[at, time] = _speed(window[row, -2], newest, net.touch)
            trace.utility[at, time] = outputs[size]
            trace.ending_logit[at, time] = outputs[size + 1 + len(net.touch)]
            for place in range(len(channels)):
                trace.channels[at, time, place] = newest[channels[place]]


@kernel
def _speed(before: np.ndarray, after: np.ndarray, touch: np.ndarray) -> float:
    """The root mean square change of the normalised channels, other than touch."""
    squares = _ZERO
    for channel in range(len(after)):
        squares += (after[channel] - before[channel]) ** 2
    for channel in touch:
        squares -= (after[channel] - before[channel]) ** 2
    return np.sqrt(max(squares, _ZERO) / (len(after) - len(touch)))


@kernel
def _direct(net: Frozen, window: np.ndarray, features: np.ndarray) -> None:
    _copy(window[-1], features)
    at = window.shape[1]
    for channel in net.relations:
        for view in range(len(net.basis)):
            total = _ZERO
            for time in range(len(window)):
                total += net.basis[view, time] * window[time, channel]
            features[at] = total
            at += 1


@kernel
def _choose(query: np.ndarray, goals: np.ndarray, noise: np.ndarray, carried: int) -> int:
    places, embedding = goals.shape
    best, best_logit = carried, -np.inf
    for place in range(places):
        # The first place is not in the ring, so once left it is no longer on offer.
        if place == 0 and carried != 0:
            continue
        product = _ZERO
        for column in range(embedding):
            product += query[column] * goals[place, column]
        logit = product / embedding + noise[place] + (place == carried) * query[embedding]
        if logit > best_logit:
            best, best_logit = place, logit
    return best


@kernel
def _forward(
    head: Head, inputs: np.ndarray, hidden: np.ndarray, deeper: np.ndarray, out: np.ndarray
) -> None:
    """Without the last layer's bias."""
    multiply(inputs, head.first, hidden)
    _activate(hidden, head.second.shape[1])
    multiply(hidden, head.second, deeper)
    _activate(deeper, head.second.shape[1])
    multiply(deeper, head.last, out)


@kernel
def _sample(outputs: np.ndarray, bias: np.ndarray, noise: np.ndarray) -> None:
    """Add the noise, in the policy's own deviations, to the means that open `outputs`."""
    for actuator in range(len(noise)):
        spread = outputs[len(noise) + actuator] + bias[len(noise) + actuator]
        log_std = LOG_STD_LOW + (LOG_STD_HIGH - LOG_STD_LOW) / (1 + np.exp(-spread))
        outputs[actuator] += np.exp(np.float32(log_std)) * noise[actuator]


@kernel
def _dispatch(
    net: Frozen, request: np.ndarray, state: np.ndarray, command: np.ndarray, drive: np.ndarray
) -> None:
    for actuator in range(len(request)):
        change = net.gain * (_clip(request[actuator], _ONE) - state[actuator])
        command[actuator] = _clip(state[actuator] + _clip(change, net.rate_limit), _ONE)
        drive[actuator] = state[actuator] + (command[actuator] - state[actuator]) / net.gain


@kernel
def _imagine(net: Frozen, outputs: np.ndarray, noise: np.ndarray, observation: np.ndarray) -> int:
    """Advance the observation in place. Gives the number of contacts drawn."""
    size, touches = len(observation), 0
    for channel in range(size):
        observation[channel] = _clip(observation[channel] + outputs[channel], _CLIP)
    for contact, channel in enumerate(net.touch):
        in_contact = noise[contact] < outputs[size + 1 + contact]
        observation[channel] = min(max(outputs[channel], LEAST_TOUCH), CLIP) * in_contact
        touches += in_contact
    return touches


@kernel
def _activate(hidden: np.ndarray, width: int) -> None:
    for row in range(len(hidden)):
        total, squares = _ZERO, _ZERO
        for column in range(hidden.shape[1]):
            total += hidden[row, column]
            squares += hidden[row, column] * hidden[row, column]
        mean = total / np.float32(width)
        variance = np.maximum(squares / width - mean * mean, 0)
        scale = np.float32(1 / np.sqrt(variance + VARIANCE_FLOOR))
        for column in range(width):
            hidden[row, column] = max(hidden[row, column] - mean, _ZERO) * scale


@kernel
def _rectify(hidden: np.ndarray) -> None:
    for row in range(len(hidden)):
        for column in range(hidden.shape[1]):
            hidden[row, column] = max(hidden[row, column], _ZERO)


@kernel
def _squash(values: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    """tanh to within 1e-4, by Lambert's continued fraction, which vectorises."""
    for column in range(len(out)):
        x = _clip(values[column] + bias[column], np.float32(4.97))
        square = x * x
        above = 135135 + square * (17325 + square * (378 + square))
        below = 135135 + square * (62370 + square * (3150 + square * 28))
        out[column] = x * above / below


@kernel
def _clip(value: np.float32, bound: np.float32) -> np.float32:
    return min(max(value, -bound), bound)


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Into the start of `target`. Assigning to a slice is several times slower in numba."""
    for column in range(len(source)):
        target[column] = source[column]


@kernel
def _add(source: np.ndarray, target: np.ndarray) -> None:
    for column in range(len(source)):
        target[column] += source[column]
