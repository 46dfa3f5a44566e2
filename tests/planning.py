"""Small networks in which every path matters, and calibrations made by hand."""

import numpy as np
import torch

from morph_dist.control.networks import Networks
from morph_dist.control.planning.calibration import (
    HORIZONS,
    Calibration,
    Table,
    ValueCheck,
    fingerprint,
)
from morph_dist.control.planning.imagination import Situation
from morph_dist.core.settings import NetworkSettings
from tests.parts import spec_of


def scrambled(task="lift"):
    """Sizes that fill no tile, and no weight left at zero."""
    networks = Networks(spec_of(task), NetworkSettings(width=21, core_size=5, goals=3))
    networks.requires_grad_(False)
    random = torch.Generator().manual_seed(0)
    for array in (*networks.parameters(), networks.goals.embeddings, networks.goals.outcomes):
        array += 0.05 * torch.randn(array.shape, generator=random)
    networks.goals.embeddings *= 20
    networks.goals.count += 9
    networks.model.net.bias[..., -1] = -3
    return networks


def situation_of(networks, worlds):
    random, spec = np.random.default_rng(0), networks.spec
    window = random.normal(size=(worlds, 4, spec.observation_size)).astype(np.float32)
    filter_state = random.uniform(-1, 1, (worlds, spec.action_size)).astype(np.float32)
    return Situation(window, filter_state, random.integers(-1, 9, worlds))


def calibration_of(networks, fastest=(9, 9, 9), bounds=(0, 0, 0), windows=99, explained=1.0):
    table = Table([list(fastest)] * 3, [list(bounds)] * 3, [[windows] * 3] * 3)
    tables = dict.fromkeys(HORIZONS, table)
    return Calibration(fingerprint(networks), 2, tables, ValueCheck(99, explained, 0), {})
