"""The stream, the baselines beside it, and the gates."""

import statistics
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from morph_dist.bench.identity import baselines, compositions
from morph_dist.bench.identity.look_alikes import looks_needed
from morph_dist.bench.identity.stage import Stage
from morph_dist.bench.identity.stream import Record, score, visits
from morph_dist.control.threads import threads
from morph_dist.core import files
from morph_dist.perception.solids import fitting
from morph_dist.perception.solids.shapes import views_of
from morph_dist.perception.solids.substrate import shipped
from morph_dist.worlds.tabletop_objects import kind_of

FIRST_OBJECT = 10**7
OBJECTS_OF_A_SEED = 10**7
PRODUCT = "MORPH"
SHOWN = ("reidentification", "false_merges", "identities_per_object")
MOVES_FOR_EACH_OBJECT = 20
MOST_RESIDUAL_ENCOUNTERS = 300


@threads(1)
def identity(out: Path, seed: int, seeds: int, objects: int) -> dict[str, Any]:
    out.mkdir(parents=True, exist_ok=True)
    runs = {each: _run(each, objects) for each in range(seed, seed + seeds)}
    files.write_json(out / "identity.json", runs)
    table = [
        {"method": method}
        | {
            name: statistics.fmean(run["methods"][method][name] for run in runs.values())
            for name in SHOWN
        }
        for method in runs[seed]["methods"]
    ]
    _plot(table, out / "identity.png")
    missed = [f"seed {each}: {gate}" for each, run in runs.items() for gate in misses(run)]
    means = {
        name: _mean([run[name] for run in runs.values()])
        for name in runs[seed]
        if name != "methods"
    }
    headline = {name: table[0][name] for name in SHOWN}
    return {"ok": not missed, "missed": missed, **headline, **means, "table": table}


def misses(run: dict[str, Any]) -> list[str]:
    product = run["methods"][PRODUCT]
    gates = {
        "re-identification under 97%": product["reidentification"] >= 0.97,
        "false merges over 1%": product["false_merges"] <= 0.01,
        "over 1.1 identities for each object": product["identities_per_object"] <= 1.1,
        "calibration error over 0.05": run["calibration_error"] <= 0.05,
        "chosen looks over half of random ones": (
            run["chosen_looks"]["looks"] <= run["random_looks"]["looks"] / 2
        ),
    }
    return [gate for gate, holds in gates.items() if not holds]


def _run(seed: int, objects: int) -> dict[str, Any]:
    print(f"Seed {seed}: {objects:,} objects.", file=sys.stderr)
    substrate, first = shipped(), FIRST_OBJECT + seed * OBJECTS_OF_A_SEED
    stream = list(visits(first, objects, np.random.default_rng([seed, 0])))
    stage = Stage(substrate)
    record = Record(stage, stream, np.random.default_rng([seed, 1]))
    oracle = Record(
        Stage(substrate, oracle_grouping=True), stream, np.random.default_rng([seed, 1])
    )
    attended = [each for each in record.appearances if len(each.trace)]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        others = {
            "prototypes without vigilance": baselines.prototypes(attended),
            "vigilance without escrow": baselines.without_escrow(substrate, attended),
            "retrained softmax": baselines.softmax(attended),
            "cluster and contrast": baselines.cluster_and_contrast(attended),
        }
        errors = compositions.compare(substrate, first, MOVES_FOR_EACH_OBJECT * objects, seed)
    twins = [n for n in range(first, first + objects) if kind_of(n) == "look-alike"]
    encounters = [views_of(each.trace) for each in attended[:MOST_RESIDUAL_ENCOUNTERS]]
    transitions = fitting.transitions(encounters, np.random.default_rng(seed))
    return {
        "methods": {
            PRODUCT: score(record.appearances, record.verdicts),
            "oracle grouping": score(oracle.appearances, oracle.verdicts),
            **{method: score(attended, verdicts) for method, verdicts in others.items()},
        },
        "calibration_error": record.calibration_error(),
        "chosen_looks": looks_needed(stage, twins, record.made_for, seed, chosen=True),
        "random_looks": looks_needed(stage, twins, record.made_for, seed, chosen=False),
        "single_action_error": errors["single"],
        "composed_action_error": errors["composed"],
        "pixel_error": fitting.errors(substrate, transitions),
    }


def _mean(figures: list[Any]) -> Any:
    if isinstance(figures[0], dict):
        return {name: _mean([each[name] for each in figures]) for name in figures[0]}
    return statistics.fmean(figures)


def _plot(table: list[dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(SHOWN), sharey=True), SHOWN, strict=True):
        bars = axes.barh([row["method"] for row in table[::-1]], [row[name] for row in table[::-1]])
        axes.bar_label(bars, fmt="%.3f", padding=2, fontsize=8)
        axes.margins(x=0.25)
        axes.set_title(name.replace("_", " "))
    figure.savefig(path)
