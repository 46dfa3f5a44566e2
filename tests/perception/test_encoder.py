import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from morph_dist.perception.encoder import Encoder

SIZE = 24
COUNTS = (6, 6, 3, 0, 3)
angles = st.floats(-7, 7)
seeds = st.integers(0, 1000)


def noise(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def mixed(seed):
    encoder = Encoder(SIZE, 3, COUNTS).requires_grad_(False)
    encoder.weights += 0.1 * noise(seed, *encoder.weights.shape)
    return encoder


def blobs(seed, angle_rad=0.0, count=4):
    """Smooth coloured spots, drawn where an anticlockwise turn puts them."""
    offsets = torch.arange(SIZE) - (SIZE - 1) / 2
    pixels = offsets[None] - 1j * offsets[:, None]
    places = 4 * torch.view_as_complex(noise(seed, count, 3, 5, 2).tanh())
    places = places * complex(math.cos(angle_rad), math.sin(angle_rad))
    return (-(pixels - places[..., None, None]).abs().square() / 6).exp().sum(2)


@given(seeds, angles)
def test_the_code_turns_as_the_image_does_whatever_the_weights(seed, angle):
    encoder = mixed(seed)
    code, later = encoder(blobs(seed)), encoder(blobs(seed, angle))
    assert (encoder.turn(code, angle) - later).norm() < 0.005 * later.norm()
    assert (encoder.key(code) - encoder.key(later)).norm() < 0.005 * later.norm()


@given(seeds, angles, angles)
def test_turns_compose_and_invert(seed, a, b):
    encoder = Encoder(SIZE, 3, COUNTS)
    code = noise(seed, 4, encoder.code_size)
    turn = encoder.turn
    torch.testing.assert_close(turn(turn(code, a), b), turn(code, a + b), atol=1e-4, rtol=0)
    torch.testing.assert_close(turn(turn(code, a), -a), code, atol=1e-4, rtol=0)


@given(seeds, angles)
def test_a_turn_changes_only_the_pose(seed, angle):
    encoder = Encoder(SIZE, 3, COUNTS)
    code = noise(seed, 4, encoder.code_size)
    turned = encoder.turn(code, angle)
    assert torch.equal(
        encoder.compose(encoder.factorise(code)[0], encoder.factorise(turned)[1]), turned
    )


@given(seeds, st.floats(-3.1, 3.1))
def test_alignment_recovers_the_turn(seed, angle):
    encoder = mixed(seed)
    code = noise(seed, 4, encoder.code_size)
    found, distance = encoder.align(code, encoder.turn(code, angle))
    assert found.tolist() == pytest.approx([angle] * 4, abs=1e-3)
    assert distance.max() < 0.01


@given(seeds)
def test_alignment_matches_a_fine_search_and_keys_never_overstate_it(seed):
    encoder = mixed(seed)
    a, b = noise(seed, 3, 1, encoder.code_size), noise(seed + 1, 5, encoder.code_size)
    _, distance = encoder.align(a, b)
    grid = torch.linspace(0, math.tau, 1000)[:, None, None]
    searched = (encoder.turn(a, grid) - b).norm(dim=-1).amin(0)
    torch.testing.assert_close(distance, searched, atol=0.01, rtol=0)
    assert ((encoder.key(a) - encoder.key(b)).norm(dim=-1) <= distance).all()


def test_a_sketch_has_the_code_that_it_came_from():
    encoder = mixed(0)
    code = noise(0, 4, encoder.code_size)
    torch.testing.assert_close(encoder(encoder.sketch(code)), code, atol=1e-4, rtol=0)


def test_untrained_it_treats_channels_alike():
    encoder = Encoder(SIZE, 3, COUNTS)
    images = blobs(0)
    keys = encoder.key(encoder(images)).unflatten(1, (-1, 3))
    swapped = encoder.key(encoder(images.flip(1))).unflatten(1, (-1, 3))
    torch.testing.assert_close(swapped, keys.flip(2))


@torch.inference_mode()
def test_fitting_keeps_more_of_unseen_images():
    encoder = Encoder(SIZE, 3, COUNTS)
    unseen = blobs(1, count=16)
    before = (encoder.sketch(encoder(unseen)) - unseen).norm()
    encoder.fit(blobs(0, count=200))
    assert (encoder.sketch(encoder(unseen)) - unseen).norm() < 0.8 * before


def test_inference_follows_the_weights_and_learning_follows_inference():
    encoder, other = Encoder(SIZE, 3, COUNTS), mixed(0)
    images = blobs(0)
    with torch.inference_mode():
        encoder(images)
    encoder.load_state_dict(other.state_dict())
    with torch.inference_mode():
        torch.testing.assert_close(encoder(images), other(images))
    (encoder.sketch(encoder(images)) - images).square().sum().backward()
    assert encoder.weights.grad.abs().max() > 0
