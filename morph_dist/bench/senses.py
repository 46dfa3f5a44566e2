"""`lift` with late and lossy eyes, and in a blackout."""

import copy
import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from morph_dist.bench.gates import verdict
from morph_dist.control.agent import Agent
from morph_dist.control.episodes import MOST_WORLDS
from morph_dist.control.released import Player
from morph_dist.core.flaws import Flaws
from morph_dist.core.protocols import Reading
from morph_dist.core.seeds import Purpose, episode_seeds
from morph_dist.core.statistics import mean_interval, wilson_interval
from morph_dist.worlds.disturbances import Disturbance, DisturbedLift
from morph_dist.worlds.flawed import FlawedWorlds
from morph_dist.worlds.tasks import make_worlds

DELAYS_MS = (0, 50, 100, 200, 400)
LOSS = 0.2
DARK = range(1, 31)
"""The decisions of the blackout."""
SHIFT_M = 0.06
PATIENCE_S = 0.05


def senses(out: Path, player: Player, seed: int, count: int) -> dict[str, Any]:
    seeds = episode_seeds(Purpose.EVAL, seed, count)
    agents = {
        "remembering": _coping(player, fill="remember", patience_s=None),
        "zero-filling": _coping(player, fill="zero", patience_s=None),
        "waiting": _coping(player, fill="remember", patience_s=PATIENCE_S),
    }

    def successes(name: str, delay_ms: float, loss: float = LOSS) -> np.ndarray:
        flaws = {"eyes": {"delay_ms": delay_ms, "loss": loss}}
        worlds = make_worlds("lift", min(count, MOST_WORLDS), flaws=flaws)
        return agents[name].play(worlds, seeds).successes

    clean = successes("remembering", 0, 0)
    cells = [(name, delay) for name in ("remembering", "zero-filling") for delay in DELAYS_MS]
    played = {cell: successes(*cell) for cell in [*cells, ("waiting", 100)]}
    table = [
        {"agent": name, "delay_ms": delay, "success": float(each.mean())}
        | {"interval": wilson_interval(int(each.sum()), count)}
        for (name, delay), each in played.items()
    ]
    dark = {name: _blackout(agent, seeds) for name, agent in agents.items()}
    usual, waiting = dark["remembering"], dark["waiting"]
    kept = played["remembering", 100]
    gain = mean_interval(kept.astype(float) - played["zero-filling", 100])
    gates = {
        "90% of the clean success is kept": kept.mean() >= 0.9 * clean.mean(),
        "remembering beats zero-filling": bool(gain and gain[0] > 0),
        "uncertainty rises": waiting["last_doubt_m"] > waiting["first_doubt_m"],
        "uncertainty covers 90% of errors": min(usual["covered"], waiting["covered"]) >= 0.9,
        "waiting halves blind touches": waiting["touched"] <= usual["touched"] / 2,
    }
    waiting_wins = waiting["success"] > usual["success"]
    waiting_wins &= played["waiting", 100].mean() >= kept.mean()
    figures: dict[str, Any] = {"clean": float(clean.mean()), "gain_over_zero_filling": gain}
    figures |= {f"blackout, {name}": each for name, each in dark.items()}
    result = verdict(out, gates, figures | {"waiting_wins": bool(waiting_wins), "table": table})
    _plot(table, float(clean.mean()), out / "senses.png")
    return result


def _coping(player: Player, **changes: Any) -> Player:
    networks = copy.copy(player.networks)
    networks.settings = dataclasses.replace(networks.settings, **changes)
    return dataclasses.replace(player, networks=networks)


def _blackout(player: Player, seeds: np.ndarray) -> dict[str, float]:
    """The eyes fail after their first frame, and the stand moves in the dark."""
    lift = DisturbedLift(len(seeds), "train", Disturbance(shift_m=SHIFT_M))
    decision_ms = 1000 * lift.spec.decision_s
    outage = {"fails_at_ms": DARK[0] * decision_ms, "fails_for_ms": len(DARK) * decision_ms}
    touched, is_open = np.zeros(len(seeds), bool), np.ones(len(seeds), bool)
    doubts_m, covered = [], []

    def watch(number: int, agent: Agent, reading: Reading) -> None:
        if number in DARK:
            truth = lift.truth()
            is_open[truth.terminal] = False
            touched[truth.in_hand & is_open] = True
            error_m = np.linalg.norm(agent.perceiver.reckoner.place_m - lift.ball_m(), axis=1)
            doubts_m.append(float(np.median(agent.doubt_m)))
            covered.extend((error_m <= agent.doubt_m)[is_open])

    played = player.play(FlawedWorlds(lift, Flaws.of({"eyes": outage}), "mujoco"), seeds, watch)
    return {
        "success": float(played.successes.mean()),
        "touched": float(touched.mean()),
        "first_doubt_m": doubts_m[0],
        "last_doubt_m": doubts_m[-1],
        "covered": float(np.mean(covered)),
    }


def _plot(table: list[dict[str, Any]], clean: float, path: Path) -> None:
    figure = Figure(figsize=(5.5, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.axhline(clean, color="grey", linestyle=":", label="clean eyes")
    for name in dict.fromkeys(row["agent"] for row in table):
        rows = [row for row in table if row["agent"] == name]
        rates = np.array([row["success"] for row in rows])
        spans = np.abs(np.array([row["interval"] for row in rows]).T - rates)
        axes.errorbar([row["delay_ms"] for row in rows], rates, spans, marker="o", label=name)
    axes.set(xlabel=f"delay in ms, with {LOSS:.0%} of frames lost", ylabel="success", ylim=(0, 1))
    axes.legend()
    figure.savefig(path)
