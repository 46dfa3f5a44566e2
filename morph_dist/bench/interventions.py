"""Whether the world model knows what an action does, and whether probes are well chosen."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from morph_dist.bench.gates import verdict
from morph_dist.bench.probes import RANGES, probes
from morph_dist.control.branches import Fork, fork
from morph_dist.control.released import Player
from morph_dist.control.threads import threads
from morph_dist.control.world_model import WorldModel
from morph_dist.core.seeds import Purpose, episode_seeds
from morph_dist.learner.adam import Adam
from morph_dist.worlds.tasks import make_worlds

CHANGE = 0.5
"""Of one actuator's request, towards the middle of its range."""
FORK_EVERY = 6
LOGGED_ROUNDS = 4
UPDATES_PER_WORLD = 30
BATCH = 128


class Log(NamedTuple):
    """Each `[time, world, ...]`, normalised."""

    features: Tensor
    drive: Tensor
    outcome: Tensor
    acted: Tensor


@threads(1)
def interventions(out: Path, player: Player, seed: int, count: int) -> dict[str, Any]:
    """`count` worlds, and twice as many blocks."""
    random = np.random.default_rng(seed)
    seeds = episode_seeds(Purpose.EVAL, seed, (2 + LOGGED_ROUNDS) * count).reshape(-1, count)
    forks = _forks(player, seeds[0], random)
    held_out, *logs = (_log(player, each, random) for each in seeds[1:])
    log = Log(*(torch.cat(parts, 1) for parts in zip(*logs, strict=True)))
    models = {"the release's": player.networks.model}
    for name in ("intact", "masked", "shifted", "permuted"):
        spoilt = log._replace(drive=_spoilt(log, name))
        models[name] = _trained(player, spoilt, UPDATES_PER_WORLD * count, seed)
    rows = {name: _figures(model, forks, held_out, name) for name, model in models.items()}
    probed = probes(seed, 2 * count)

    gates = {"the direction is right in 90% of pairs": rows["the release's"]["right"] >= 0.9}
    for name in ("masked", "shifted", "permuted"):
        is_worse = rows[name]["right"] < rows["intact"]["right"]
        gates[f"{name} actions do worse"] = is_worse and rows[name]["nats"] > rows["intact"]["nats"]
    for quantity in RANGES:
        actions = {row["strategy"]: row["actions"] for row in probed if row["quantity"] == quantity}
        gates[f"{quantity} takes half the actions"] = actions["value"] <= actions["random"] / 2
    pairs = sum(int(each.is_sound.sum()) for each in forks)
    return verdict(out, gates, {"pairs": pairs, **rows, "table": probed})


def _forks(player: Player, seeds: np.ndarray, random: np.random.Generator) -> list[Fork]:
    worlds, agent = make_worlds("lift", len(seeds)), player.agent(len(seeds))
    spec, active, forks = worlds.spec, np.ones(len(seeds), bool), []
    worlds.reset(np.arange(len(seeds)), seeds)
    for step in range(spec.max_decisions):
        agent.observe(worlds.sense(), np.full(len(seeds), step == 0))
        if step % FORK_EVERY == FORK_EVERY // 2:
            which = np.eye(spec.action_size)[random.integers(spec.action_size, size=len(seeds))]
            inward = np.where(agent.situation.filter_state > 0, -CHANGE, CHANGE)
            pair = fork(worlds, agent, which * inward)
            forks.append(pair._replace(is_sound=pair.is_sound & active))
        outcome = worlds.step(active, agent.decide(None).command)
        active &= ~(outcome.terminal | outcome.broken)
    return forks


def _log(player: Player, seeds: np.ndarray, random: np.random.Generator) -> Log:
    """With the noise of training, without which an action would follow from the state."""
    worlds, agent = make_worlds("lift", len(seeds)), player.agent(len(seeds))
    active, steps = np.ones(len(seeds), bool), []
    worlds.reset(np.arange(len(seeds)), seeds)
    agent.observe(worlds.sense(), active)
    for _ in range(worlds.spec.max_decisions):
        decision = agent.decide(random)
        outcome = worlds.step(active, decision.command)
        agent.observe(worlds.sense(), np.zeros_like(active))
        seen = player.networks.normaliser(torch.from_numpy(agent.observation))
        active = active & ~(outcome.terminal | outcome.broken)
        steps.append((decision.features, decision.drive, seen, torch.from_numpy(active)))
    return Log(*map(torch.stack, map(list, zip(*steps, strict=True))))


def _spoilt(log: Log, name: str) -> Tensor:
    """Each spoils an episode's actions with others of that episode."""
    drive, lengths = log.drive, log.acted.sum(0).clamp(min=1)
    time, worlds = torch.arange(len(drive))[:, None], torch.arange(drive.shape[1])
    if name == "shifted":
        return drive[(time - 1) % lengths, worlds]
    if name == "permuted":
        chance = torch.rand(log.acted.shape, generator=torch.Generator().manual_seed(0))
        return drive[(chance + ~log.acted).argsort(0), worlds]
    return drive * (name != "masked")


def _trained(player: Player, log: Log, updates: int, seed: int) -> WorldModel:
    torch.manual_seed(seed)
    features, drive, outcome = (part[log.acted] for part in log[:3])
    spec = player.networks.spec
    width = player.networks.settings.units(spec.observation_size)
    model = WorldModel(spec, features.shape[1], width)
    optimiser = Adam(model.parameters(), 1e-3)
    for _ in range(updates):
        rows = torch.randint(len(features), (BATCH,))
        loss = _nats(model, features[rows], drive[rows], outcome[rows])
        optimiser.step(torch.autograd.grad(loss, optimiser.weights))
    return model


def _nats(model: WorldModel, features: Tensor, drive: Tensor, outcome: Tensor) -> Tensor:
    unused = torch.zeros(len(features))
    surprise = model.surprise(model(features, drive), outcome, unused, unused)
    return (surprise.senses + surprise.contact).mean()


@torch.no_grad()
def _figures(model: WorldModel, forks: list[Fork], held_out: Log, name: str) -> dict[str, float]:
    """A masked model stays masked. The others are tried on the real actions."""
    shown = float(name != "masked")
    forks = [each._replace(drives=shown * each.drives) for each in forks]
    real = np.concatenate([each.effect[each.is_sound] for each in forks])
    predicted = np.concatenate([each.predicted_effect(model)[each.is_sound] for each in forks])
    lengths = np.linalg.norm(real, axis=1) * np.linalg.norm(predicted, axis=1)
    cosines = (real * predicted).sum(1) / (lengths + 1e-30)
    features, drive, outcome = (part[held_out.acted] for part in held_out[:3])
    return {
        "right": float((cosines > 0).mean()),
        "median_cosine": float(np.median(cosines)),
        "nats": float(_nats(model, features, shown * drive, outcome)),
    }
