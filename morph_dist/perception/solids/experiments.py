"""The look that best tells rival identities apart, for its cost."""

import numpy as np
import torch

from morph_dist.core.motion import steer
from morph_dist.perception.decoder import Forecast
from morph_dist.perception.grouping import UNSEEN
from morph_dist.perception.solids.crops import OWN, direction
from morph_dist.perception.solids.evidence import log_ratios
from morph_dist.perception.solids.inquiry import Inquiry
from morph_dist.perception.solids.scene import Scene
from morph_dist.perception.solids.substrate import Substrate

LOOKS = np.array([[turn / 6, -0.5, -0.5] for turn in range(-5, 7) if turn])
"""Commands for a free eye: every 30 degrees round the table, fairly low and fairly near."""
COSTS = 1 + 0.5 * np.abs(LOOKS[:, 0])
"""A decision, and half as much again for the longest way."""
KNOWN_MOTION = 5
"""Views after which a thing's motion can be foreseen without seeing the same side again."""
MOST_RIVALS = 8
LEAST_CHANCE = 0.02
LEAST_GAIN = 0.2
"""In nats for each unit of cost. Below it, the policy keeps the eye."""


def best_look(substrate: Substrate, scene: Scene, moment: int) -> np.ndarray | None:
    """A command, if one is worth its cost. None is, if a moving thing would be lost on the way."""
    if any(each.is_moving and len(each.inquiry) < KNOWN_MOTION for each in scene.pursuits):
        return None
    gains = np.zeros(len(LOOKS))
    for pursuit in scene.pursuits:
        inquiry = pursuit.inquiry
        places = _rivals(inquiry)
        if len(places):
            reached = [steer(scene.eye_pose, command)[:3, 3].copy() for command in LOOKS]
            frames = [pursuit.frame_from(place, moment + 1) for place in reached]
            is_new = [inquiry.is_new(direction(frame)) for frame in frames]
            gains += _information_gains(substrate, inquiry, places, frames) * is_new
    worth = gains / COSTS
    return LOOKS[worth.argmax()] if worth.max() > LEAST_GAIN else None


def _rivals(inquiry: Inquiry) -> np.ndarray:
    """The places of the weightiest hypotheses, if they name more than one identity."""
    weights = inquiry.weights()[:-1]
    places = np.argsort(-weights, kind="stable")[:MOST_RIVALS]
    places = places[weights[places] > LEAST_CHANCE]
    identities = {inquiry.belief.hypotheses[place].identity for place in places}
    return places if len(identities) > 1 else places[:0]


def _information_gains(
    substrate: Substrate, inquiry: Inquiry, places: np.ndarray, frames: list[np.ndarray]
) -> np.ndarray:
    """For each frame, the expected fall in the entropy of the identity.

    Each rival's likeliest picture stands for what would be seen if it were right, and is scored
    as a real one would be.
    """
    hypotheses = [inquiry.belief.hypotheses[place] for place in places]
    prior = inquiry.weights()[places] / inquiry.weights()[places].sum()
    forecast = substrate.forecast([each.sketch(frame) for frame in frames for each in hypotheses])
    shown = torch.where(forecast.visibility > 0.5, OWN, UNSEEN)
    outcomes = torch.cat([forecast.mean, shown], 1).numpy()
    frame, right, scored = np.indices((len(frames), len(places), len(places))).reshape(3, -1)
    claims = Forecast(*(part[frame * len(places) + scored] for part in forecast))
    earned = log_ratios(claims, outcomes[frame * len(places) + right])
    posterior = prior * np.exp(earned.clip(-30, 0).reshape(len(frames), len(places), -1))
    identities = np.array([each.identity for each in hypotheses])
    naming = identities[:, None] == np.unique(identities)
    return _entropy(prior @ naming) - _entropy(posterior @ naming) @ prior


def _entropy(weights: np.ndarray) -> np.ndarray:
    chances = weights / weights.sum(-1, keepdims=True)
    return -(chances * np.log(chances)).sum(-1)
