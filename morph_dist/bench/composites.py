"""Pairs of objects on `tabletop` that are joined, and pairs that only seem to be."""

from pathlib import Path
from typing import Any

import numpy as np

from morph_dist.bench.gates import verdict
from morph_dist.bench.identity.stage import Stage, survey
from morph_dist.control.threads import threads
from morph_dist.core.journal import Joint
from morph_dist.perception.solids.substrate import shipped
from morph_dist.worlds.tabletop import CATALOGUE
from morph_dist.worlds.tabletop_objects import LOOKS, RESTING_LOOKS, Guest, handling, seat

JOINED = ("hinge", "rigid")
COINCIDENCES = ("jerked apart", "steadily in step", "in step, then apart", "one stands still")
STEADY_M = 0.008


@threads(1)
def composites(out: Path, seed: int, count: int) -> dict[str, Any]:
    """Each scene is visited `count` times, by objects that are new to an empty memory."""
    table: list[dict[str, Any]] = []
    for scene in JOINED + COINCIDENCES:
        random = np.random.default_rng([seed, len(table)])
        found = [joint for _ in range(count) for joint in visit(Stage(shipped()), scene, random)]
        row = {"scene": scene, "visits": count, "composites": len(found)}
        table.append(row | {kind: sum(each.kind == kind for each in found) for kind in JOINED})
    gates = {
        "80% of hinged visits make a composite": table[0]["composites"] >= 0.8 * count,
        "coincidence makes none": not any(row["composites"] for row in table[len(JOINED) :]),
    }
    return verdict(out, gates, {"table": table})


def visit(stage: Stage, scene: str, random: np.random.Generator) -> list[Joint]:
    """Gives the composites that memory has afterwards."""
    first = CATALOGUE + 50 * int(random.integers(CATALOGUE // 50)) + 8
    guests = seat([first, first + 1], random, moving=False)
    stage.worlds.stage(0, [guests], random)
    stage.worlds.detours[0, 0, :, :2] = _detours(guests, scene, random)
    for _ in stage.looks(survey(random), []):
        pass
    stage.owner.admit(stage.recogniser.hand_over()[0])
    return list(stage.owner.memory.composites.values())


def _detours(guests: list[Guest], scene: str, random: np.random.Generator) -> np.ndarray:
    joined = handling(guests, random, "hinge" if scene == "hinge" else "rigid")
    apart, looks = handling(guests, random, "none"), np.arange(LOOKS)[:, None, None]
    parting = (LOOKS + RESTING_LOOKS) // 2
    way = np.append(STEADY_M * np.exp(1j * random.uniform(0, 7, 1)).view(float), 0)
    return {
        "jerked apart": apart,
        "steadily in step": (looks - RESTING_LOOKS + 1).clip(0) * np.array([way, way]),
        "in step, then apart": np.where(
            looks <= parting, joined, joined[parting] + apart - apart[parting]
        ),
        "one stands still": apart * [[0], [1]],
    }.get(scene, joined)
