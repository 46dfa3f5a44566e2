"""Prediction under actions that are new: the group path against a free-form network."""

import numpy as np
import torch
from torch import Tensor, nn

from morph_dist.bench.identity.samples import lone_view, stage_alone
from morph_dist.core.motion import steer
from morph_dist.perception.grouping import NOTHING
from morph_dist.perception.solids.crops import OWN, View, face
from morph_dist.perception.solids.shapes import Shape
from morph_dist.perception.solids.substrate import Substrate
from morph_dist.worlds.tabletop import EYE_PIXELS, TAN_HALF_FOV, TabletopWorlds

MOST_TURN = 1 / 8
"""Of half a circle, in one action."""
WIDTH = 256
Move = tuple[View, np.ndarray, View]


def compare(substrate: Substrate, first: int, count: int, seed: int) -> dict[str, dict[str, float]]:
    """Squared errors of the next code, as shares of the error of expecting no change.

    The network learns from `count` single actions: a turn, or a change of height. The compositions
    are two turns the same way and a change of height, as one action.
    """
    random = np.random.default_rng(seed)
    before, actions, after = _encoded(substrate, _moves(first, count, random, composed=False))
    network = nn.Sequential(
        nn.Linear(before.shape[1] + 2, WIDTH),
        nn.ReLU(),
        nn.Linear(WIDTH, WIDTH),
        nn.ReLU(),
        nn.Linear(WIDTH, before.shape[1]),
    )

    def free_form(codes: Tensor, actions: Tensor) -> Tensor:
        return codes + 0.1 * network(torch.cat([4 * codes, actions], 1))

    optimiser = torch.optim.AdamW(network.parameters(), 1e-3)
    for _ in range(count // 2):
        rows = torch.randint(count, (128,))
        optimiser.zero_grad()
        (free_form(before[rows], actions[rows]) - after[rows]).square().sum(1).mean().backward()
        optimiser.step()

    figures = {}
    for name in ("single", "composed"):
        moves = _moves(first + count, max(2, count // 10), random, composed=name == "composed")
        before, actions, after = _encoded(substrate, moves)
        guesses = {
            "group_path": _group_path(substrate, moves),
            "free_form": free_form(before, actions),
        }
        unmoved = (before - after).square().sum()
        figures[name] = {
            method: float((guess.detach() - after).square().sum() / unmoved)
            for method, guess in guesses.items()
        }
    return figures


def _moves(first: int, count: int, random: np.random.Generator, composed: bool) -> list[Move]:
    worlds = TabletopWorlds(1, "train")
    moves = []
    for number in range(first, first + count):
        stage_alone(worlds, number, random)
        height, distance = random.uniform(-1, 1, 2)
        worlds.eyes[0] = steer(worlds.eyes[0], np.array([0, height, distance]))
        before = lone_view(worlds)
        action = np.array([random.uniform(-1, 1), random.uniform(-1, 1) - height])
        if composed:
            action[0] += np.sign(action[0]) * random.random()
        else:
            action[random.integers(2)] = 0
        command = np.array([MOST_TURN * action[0], height + action[1], distance])
        worlds.eyes[0] = steer(worlds.eyes[0], command)
        moves.append((before, action, lone_view(worlds)))
    return moves


def _encoded(substrate: Substrate, moves: list[Move]) -> tuple[Tensor, Tensor, Tensor]:
    before, actions, after = zip(*moves, strict=True)
    codes = [
        substrate.encode(np.array([v.image for v in views])).clone() for views in (before, after)
    ]
    return codes[0], torch.from_numpy(np.array(actions, np.float32)), codes[1]


def _group_path(substrate: Substrate, moves: list[Move]) -> Tensor:
    """Of the later view it knows only the eye's place, which the action gives."""
    sketches = [Shape([before]).sketch(_aimed(before, after)) for before, _, after in moves]
    mean, _, visibility = substrate.forecast(sketches)
    images = torch.cat([mean, torch.where(visibility > 0.2, OWN, NOTHING)], 1)
    return substrate.encode(images.numpy())


def _aimed(before: View, after: View) -> np.ndarray:
    eye = after.frame[:3, 2] + after.frame[:3, 3]
    return face(before.points[:, :3].copy(), eye, 2 * TAN_HALF_FOV / EYE_PIXELS)
