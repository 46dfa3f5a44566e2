"""What each part is worth, on the disturbed conditions. No weights are trained again."""

import copy
import dataclasses
from typing import Any

import numpy as np
import torch

from morph_dist.bench.control.comparison import pool
from morph_dist.bench.control.frames import learn_frame
from morph_dist.bench.control.reaching import reaching
from morph_dist.bench.control.trials import Condition, Contender, Trial
from morph_dist.control.goals import ARCHIVE
from morph_dist.control.planning.imagination import Imagination
from morph_dist.control.tape import situations

INTENTION = 0.1


def ablations(
    policy: Contender, disturbed: dict[str, Condition], seeds: np.ndarray
) -> list[dict[str, Any]]:
    """Gains are over the policy alone."""
    one_goal, no_goal, no_basis = (copy.deepcopy(policy.networks) for _ in range(3))
    one_goal.goals.embeddings[:] = one_goal.goals(one_goal.goals.count - 1)
    no_goal.goals.embeddings.zero_()
    # Each view reads as it would if the newest input had always been the same.
    basis = no_basis.core.basis
    basis[:, -1] = basis.sum(1)
    basis[:, :-1] = 0
    short = policy.planning(mode="short")
    variants = {
        "policy": policy,
        "policy with the newest goal alone": dataclasses.replace(policy, networks=one_goal),
        "policy without goals": dataclasses.replace(policy, networks=no_goal),
        "policy without the temporal basis": dataclasses.replace(policy, networks=no_basis),
        "short planner": short,
        "short planner without refinement": short.planning(refine=False),
        "short planner without caution": short.planning(cautious=False),
        "short planner with the intention's targets": short.planning(intention=INTENTION),
    }
    successes = {
        name: np.stack([Trial(variant, each, seeds).successes for each in disturbed.values()])
        for name, variant in variants.items()
    }
    return [{"variant": name} | pool(each, successes["policy"]) for name, each in successes.items()]


@torch.inference_mode()
def goal_effects(policy: Contender, rows: np.ndarray) -> dict[str, float]:
    """How much the shortlist's goals differ, and how much that moves the motor policy."""
    networks = policy.networks
    situation = situations(rows, np.arange(len(rows)), networks.settings.window)
    window, filter_state, carried = map(torch.from_numpy, situation)
    features = networks.features(networks.normaliser(window), filter_state)
    ring = networks.goals.shortlist(carried)[0][0, 1:]
    still = torch.zeros_like(filter_state)
    goals = [goal.expand(len(rows), -1) for goal in networks.goals(ring)]
    requests = torch.stack([networks.motor_policy(features, goal, still).value for goal in goals])
    explored = networks.motor_policy(features, goals[0], still + 1).value
    return {
        "outcome_deviation": networks.goals.outcomes[ring % ARCHIVE].std(0).mean().item(),
        "request_deviation_by_goal": requests.std(0).mean().item(),
        "request_deviation_by_noise": (explored - requests[0]).mean().item(),
        "switches_per_episode": float(
            (np.diff(rows["carried_goal"]) != 0)[rows["step"][1:] > 1].sum()
            / (rows["step"] == 0).sum()
        ),
    }


def frame_effects(policy: Contender, rows: np.ndarray, seeds: np.ndarray) -> dict[str, Any]:
    frame, terms = learn_frame(Imagination(policy.networks), rows)
    return {"terms": terms, "reaching": reaching(policy, seeds, frame)}
