"""Trains the decoder and residual that ship with MORPH: python benchmarks/substrate.py FILE

Its objects come from a part of the catalogue that no bench or run uses. `metric.py` then
trains the rest of FILE.
"""

import sys

import numpy as np
import safetensors.numpy
import torch

from morph_dist.bench.identity.stage import Stage
from morph_dist.bench.identity.stream import visits
from morph_dist.core.settings import MemorySettings
from morph_dist.perception.memory import Memory
from morph_dist.perception.perceiver import Perceiver
from morph_dist.perception.solids import fitting
from morph_dist.perception.solids.recogniser import Recogniser
from morph_dist.perception.solids.substrate import Substrate
from morph_dist.worlds.lift import LiftWorlds

FIRST_OBJECT = 10**15


def on_the_table(substrate, random):
    for guests in visits(FIRST_OBJECT, 200, random):
        for encounter in Stage(substrate).visit(guests, random):
            yield encounter.pursuit.inquiry.shape.anchors


def before_the_humanoid(substrate, random, count=8):
    """It sways at random until it falls."""
    worlds, perceiver = LiftWorlds(count, "train"), Perceiver(count, 0.05)
    memory = Memory(substrate.lineage)
    recogniser = Recogniser(worlds.spec, MemorySettings(tracks=24), substrate, memory)
    inquiries, fresh = {}, np.ones(count, bool)
    command = np.zeros((count, worlds.spec.action_size))
    for _ in range(1000):
        if fresh.any():
            worlds.reset(np.flatnonzero(fresh), random.integers(2**60, size=fresh.sum()))
        sight = worlds.sense().sight
        perceiver.see(sight, fresh)
        recogniser.see(sight, perceiver.tracks, perceiver.owners, fresh)
        inquiries |= {p.inquiry: None for each in recogniser.scenes.values() for p in each.pursuits}
        command = (0.9 * command + random.normal(0, 0.12, command.shape)).clip(-1, 1)
        recogniser.commit(command)
        outcome = worlds.step(np.ones(count, bool), command)
        fresh = outcome.terminal | outcome.cut_off | outcome.broken
    return [inquiry.shape.anchors for inquiry in inquiries]


def main(path):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random, substrate = np.random.default_rng(0), Substrate()
    encounters = [*on_the_table(substrate, random), *before_the_humanoid(substrate, random)]
    data = fitting.transitions(encounters * 2, random)
    print(len(encounters), "encounters,", len(data.sketches), "transitions")
    for fit, updates in ((fitting.fit_group_path, 3000), (fitting.fit_residual, 500)):
        for _ in fit(substrate, data, updates, 5e-3, random):
            pass
    safetensors.numpy.save_file(substrate.weights(), path)


if __name__ == "__main__":
    main(sys.argv[1])
