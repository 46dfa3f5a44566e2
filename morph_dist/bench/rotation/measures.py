"""What a trained model is scored on. Codes are `[episode, horizon, value]`."""

from typing import NamedTuple

import torch
from torch import Tensor

from morph_dist.bench.rotation.episodes import Episodes
from morph_dist.bench.rotation.model import Model

LEAST_CHANGE = 1e-3
"""The foreground MSE between an object's views, under which they count as unchanged."""

Figures = dict[str, float | None]


class Routes(NamedTuple):
    """Two ways to the code of a later view."""

    turned: Tensor
    """Encode the first view, then turn the code."""
    encoded: Tensor
    """Turn the shape, then encode it."""


def foreground_mse(a: Tensor, b: Tensor, foreground: Tensor) -> Tensor:
    """One figure for each image."""
    pixels = (-3, -2, -1)
    return ((a - b).square() * foreground).sum(pixels) / foreground.sum(pixels).clamp(min=1)


def last_view_errors(images: Tensor, episodes: Episodes) -> Tensor:
    return foreground_mse(images, episodes.views[:, -1], _foreground(episodes))


def pose_ratio(poses: Routes, views: Tensor) -> float | None:
    """The RMS gap between the routes, over the RMS spread of an object's pose about its mean.

    Only objects whose views change count. It is None if there are none, as with discs.
    """
    first = views[:, :1]
    changes = foreground_mse(views, first, (views + first) > 0).amax(1) > LEAST_CHANGE
    if not changes.any():
        return None
    gap = (poses.turned - poses.encoded)[changes, 1:].square().mean()
    spread = poses.encoded[changes].var(1, correction=0).mean()
    return float((gap / spread).sqrt())


def prediction(model: Model, episodes: Episodes) -> Figures:
    codes = _routes(model, episodes)
    first = episodes.views[:, 0]
    _, poses = _branches(model, codes)
    rebuilt = model.image(codes.encoded[:, 0])
    return {
        "pose_ratio": pose_ratio(poses, episodes.views),
        "prediction_mse": _last_view_mse(model.image(codes.turned[:, -1]), episodes),
        "reconstruction_mse": float(foreground_mse(rebuilt, first, first > 0).mean()),
    }


def group_laws(model: Model, episodes: Episodes) -> Figures:
    """Errors as a share of the pose's length. Turns are halved, so their sum is a familiar one."""
    turn = model.encoder.turn
    code = model.encoder(episodes.views[:, 0])
    a, b = episodes.turns_rad[:, 0] / 2, episodes.turns_rad[:, -1].roll(1) / 2
    length = model.encoder.factorise(code)[1].norm()
    return {
        "composition_error": float((turn(turn(code, a), b) - turn(code, a + b)).norm() / length),
        "inverse_error": float((turn(turn(code, a), -a) - code).norm() / length),
    }


def leakage(model: Model, episodes: Episodes) -> Figures:
    """How much each branch holds of what belongs to the other, and whether both are used."""
    identities, poses = _branches(model, _routes(model, episodes))
    within = identities.encoded.var(1).mean()
    between = identities.encoded.var(0).mean()
    identity, pose = identities.turned[:, -1], poses.turned[:, -1]
    other_identity = model.image(model.encoder.compose(identity.roll(1, 0), pose))
    other_pose = model.image(model.encoder.compose(identity, pose.roll(1, 0)))
    return {
        "pose_in_identity": float((within / between).sqrt()),
        "identity_in_pose": _recognised_by_pose(poses.encoded),
        "swapped_identity_mse": _last_view_mse(other_identity, episodes),
        "swapped_pose_mse": _last_view_mse(other_pose, episodes),
    }


def pose_error_in_image(model: Model, episodes: Episodes) -> Figures:
    """Decode both routes' poses after eight steps, with one identity, and compare the images."""
    identities, poses = _branches(model, _routes(model, episodes))
    identity = identities.turned[:, -1]
    turned, encoded = (model.image(model.encoder.compose(identity, pose[:, -1])) for pose in poses)
    difference = float(foreground_mse(turned, encoded, _foreground(episodes)).mean())
    return {
        "pose_error_image_mse": difference,
        "pose_error_share": difference / _last_view_mse(turned, episodes),
    }


def _routes(model: Model, episodes: Episodes) -> Routes:
    encoded = model.encoder(episodes.views.flatten(0, 1)).unflatten(0, episodes.views.shape[:2])
    return Routes(model.roll(episodes), encoded)


def _branches(model: Model, codes: Routes) -> tuple[Routes, Routes]:
    identities, poses = zip(*map(model.encoder.factorise, codes), strict=True)
    return Routes(*identities), Routes(*poses)


def _foreground(episodes: Episodes) -> Tensor:
    return (episodes.views[:, 0] + episodes.views[:, -1]) > 0


def _last_view_mse(images: Tensor, episodes: Episodes) -> float:
    return float(last_view_errors(images, episodes).mean())


def _recognised_by_pose(poses: Tensor) -> float:
    """The share of last views whose pose pairs' lengths are nearest to their own first view's."""
    lengths = poses.unflatten(-1, (-1, 2)).norm(dim=-1)
    nearest = torch.cdist(lengths[:, -1], lengths[:, 0]).argmin(1)
    return float((nearest == torch.arange(len(poses))).float().mean())
