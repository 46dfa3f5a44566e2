import numpy as np
import torch

import morph_dist
from morph_dist.core.interface import Field
from morph_dist.perception.pictures import PictureEncoder
from morph_dist.perception.solids.substrate import shipped
from tests.parts import train_small


def encoder_for(shape, high=255):
    return PictureEncoder(Field((), shape, "float32", "image", (0,), (high,)))


def test_features_do_not_depend_on_layout_range_or_resolution():
    pictures = torch.tensor(np.random.default_rng(0).integers(0, 256, (2, 16, 20, 3), np.uint8))
    features = encoder_for((16, 20, 3))(pictures)
    first = pictures.permute(0, 3, 1, 2) / 255
    fine = first.repeat_interleave(5, 2).repeat_interleave(5, 3)
    for other in (first, fine):
        np.testing.assert_allclose(encoder_for(other.shape[1:], 1)(other), features, atol=1e-4)


def test_a_patchs_features_are_the_shared_encoders_code_and_every_pixel_counts():
    encoder, picture = shipped().encoder, torch.rand(48, 48, generator=torch.manual_seed(0))
    patch = torch.zeros(encoder.channels, 24, 24)
    patch[0] = picture[6:30, 18:42]
    code = encoder(patch)
    features = encoder_for((48, 48), 1)(picture[None]).reshape(9, 4, 4)
    np.testing.assert_allclose(features[:, 1, 2], code[code != 0], atol=1e-4)
    assert encoder_for((16, 16), 1)(torch.eye(256).reshape(256, 16, 16)).norm(dim=1).min() > 0.3


def test_a_task_is_learned_from_pixels_alone(tmp_path):
    train_small("tests.toys:Spot", tmp_path, steps=6000)
    first, last = (morph_dist.evaluate(tmp_path, episodes=20, release=r) for r in (0, None))
    assert first["mean_return"] < 8 and last["mean_return"] > 16
