"""Control's weights, for a body with more senses. New channels count for nothing until trained."""

import numpy as np

from morph_dist.control.networks import CALIBRATION
from morph_dist.core.records import Weights
from morph_dist.core.settings import NetworkSettings
from morph_dist.core.spec import TaskSpec

_NEW = -1
_FEATURE_READERS = (
    "model.net.first",
    "goal_policy.head.weight",
    "motor_policy.net.first",
    "critics.net.first",
)


def graft(weights: Weights, old: TaskSpec, new: TaskSpec, settings: NetworkSettings) -> Weights:
    """Each array below lists, for every new place along an axis, the old place or `_NEW`."""
    places = {channel: at for at, channel in enumerate(_channels(old))}
    observed = np.array([places.get(channel, _NEW) for channel in _channels(new)])
    size, views = old.observation_size, 2 * len(settings.time_scales)
    relations = _within(observed[new.relation_channels], old.relation_channels)
    basis = _shifted(relations[:, None], views * relations[:, None] + np.arange(views) + size)
    direct, direct_size = np.append(observed, basis), size + views * len(old.relation_channels)
    touch = _within(observed[new.touch_mask], np.flatnonzero(old.touch_mask))
    gaussian = np.append(observed, size)
    spreads, contacts = (
        _shifted(gaussian, gaussian + size + 1),
        _shifted(touch, touch + 2 * size + 2),
    )
    predicted = np.concatenate([gaussian, spreads, contacts, [2 * size + 2 + old.touch_mask.sum()]])

    sources = {
        "normaliser.mean": (0, observed),
        "normaliser.variance": (0, observed),
        "core.view_weights": (2, observed),
        "goals.outcomes": (1, observed),
        "model.net.last": (2, predicted),
        "model.net.bias": (2, predicted),
    }
    for name in _FEATURE_READERS:
        sources[name] = 1, np.append(direct, np.arange(direct_size, weights[name].shape[1]))
    grafted = {name: array for name, array in weights.items() if name != CALIBRATION}
    for name, (axis, source) in sources.items():
        blank = np.full_like(weights[name].take([0], axis), name == "normaliser.variance")
        grafted[name] = np.concatenate([weights[name], blank], axis).take(source, axis)
    return grafted


def _channels(spec: TaskSpec) -> list[tuple[str, str | int]]:
    return [(s.name, channel) for s in spec.senses for channel in s.channels or range(s.size)]


def _within(channels: np.ndarray, among: np.ndarray) -> np.ndarray:
    return _shifted(channels, np.searchsorted(among, channels))


def _shifted(places: np.ndarray, moved: np.ndarray) -> np.ndarray:
    return np.where(places == _NEW, _NEW, moved)
