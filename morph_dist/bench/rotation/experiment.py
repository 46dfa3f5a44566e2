"""Train every model on every seed, score them on the same frozen shapes, and apply the gates."""

import math
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from morph_dist.bench.rotation import measures
from morph_dist.bench.rotation.episodes import SCHEDULES, Episodes, film, of_families
from morph_dist.bench.rotation.measures import Figures
from morph_dist.bench.rotation.model import ENCODERS, PRODUCT, Model
from morph_dist.bench.rotation.plot import plot
from morph_dist.bench.rotation.shapes import FAMILIAR, WHITE, WITHHELD, symmetric, three_greys
from morph_dist.bench.rotation.silhouettes import read_silhouettes
from morph_dist.bench.rotation.training import train
from morph_dist.control.threads import threads
from morph_dist.core import files

UPDATES = 1400
TRAINING_SHAPES = 8000
TEST_SHAPES = 510
"""O1 has 512. This many divide evenly among the families and schedules."""
GATES = (
    ("familiar", "pose_ratio", 0.05),
    ("familiar", "prediction_mse", 0.002),
    ("withheld", "prediction_mse", 0.015),
)
PROVENANCE = "The shapes are our own rendering of O1's description, not O1's test set."
_TRAINING_STREAM = 0
_TEST_STREAM = 1

Scores = dict[str, Figures]
"""One model of one seed, by subject."""


@threads(1)
def rotation(out: Path, seed: int, seeds: int, shapes: Path | None) -> dict[str, Any]:
    tests = _test_sets(shapes)
    out.mkdir(parents=True, exist_ok=True)
    scores: dict[str, list[Scores]] = {name: [] for name in ENCODERS}
    seconds = []
    for each in range(seed, seed + seeds):
        began = time.process_time()
        training = of_families(FAMILIAR, TRAINING_SHAPES, _chance(_TRAINING_STREAM, each))
        models = {}
        for name in ENCODERS:
            print(f"Seed {each}: training {name}.", file=sys.stderr)
            models[name] = train(name, training, UPDATES, each)
            scores[name].append(_score(models[name], tests))
        seconds.append(time.process_time() - began)
    missed = missed_gates(scores[PRODUCT], seed)
    means = _mean(scores[PRODUCT])
    result = {
        "ok": not missed,
        "missed": missed,
        "shapes": PROVENANCE,
        "seeds": seeds,
        "updates": UPDATES,
        "most_cpu_s_per_seed": max(seconds),
        **means,
        "pose_error_effect": _effect(means["pose_error"]),
        "table": [
            _row(name, each, run) for name in scores for each, run in enumerate(scores[name], seed)
        ],
    }
    files.write_json(out / "rotation.json", result | {"first_seed": seed, "runs": scores})
    plot(models, tests, out / "rotation.png")
    return result


def missed_gates(runs: list[Scores], first_seed: int) -> list[str]:
    """Every gate applies to every seed."""
    missed = []
    for seed, run in enumerate(runs, first_seed):
        for subject, name, limit in GATES:
            figure = run[subject][name]
            if figure is None or not figure <= limit:
                missed.append(f"seed {seed}: {subject} {name} is {figure}, over {limit}")
    return missed


def _chance(stream: int, seed: int = 0) -> Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream,)))


def _test_sets(shapes: Path | None) -> dict[str, Episodes]:
    silhouettes = [] if shapes is None else read_silhouettes(shapes)
    families = {
        "familiar": FAMILIAR,
        "withheld": WITHHELD,
        "three_greys": (three_greys,),
        "symmetric": (symmetric,),
    }
    chance = _chance(_TEST_STREAM)
    tests = {name: of_families(chosen, TEST_SHAPES, chance) for name, chosen in families.items()}
    if silhouettes:
        repeats = SCHEDULES * math.ceil(TEST_SHAPES / SCHEDULES / len(silhouettes))
        tests["outside"] = film((canvas for canvas in silhouettes for _ in range(repeats)), chance)
    return tests


def _score(model: Model, tests: dict[str, Episodes]) -> Scores:
    return {
        **{name: measures.prediction(model, episodes) for name, episodes in tests.items()},
        "group_laws": measures.group_laws(model, tests["familiar"]),
        "leakage": measures.leakage(model, tests["familiar"]),
        "pose_error": measures.pose_error_in_image(model, tests["familiar"]),
    }


def _mean(runs: list[Scores]) -> Scores:
    def over_seeds(subject: str, name: str) -> float | None:
        known = [figure for run in runs if (figure := run[subject][name]) is not None]
        return statistics.fmean(known) if known else None

    return {
        subject: {name: over_seeds(subject, name) for name in figures}
        for subject, figures in runs[0].items()
    }


def _effect(pose_error: Figures) -> str:
    levels = WHITE * math.sqrt(pose_error["pose_error_image_mse"] or 0)
    return (
        f"The pose error that remains changes the decoded foreground by {levels:.1f} grey levels "
        f"of {WHITE} (RMS), which is {pose_error['pose_error_share']:.0%} of the prediction's MSE."
    )


def _row(name: str, seed: int, run: Scores) -> dict[str, Any]:
    shown = [subject for subject in ("familiar", "withheld", "outside") if subject in run]
    return {
        "model": name,
        "seed": seed,
        "pose_ratio": run["familiar"]["pose_ratio"],
        **{f"{subject}_mse": run[subject]["prediction_mse"] for subject in shown},
        "composition_error": run["group_laws"]["composition_error"],
    }
