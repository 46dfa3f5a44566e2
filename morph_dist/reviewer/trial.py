"""Measures a candidate encoder against the promoted one, on anchors that it has never seen."""

import math

import numpy as np
import torch

from morph_dist.core.records import Weights
from morph_dist.core.reviews import Change, Trial
from morph_dist.perception.lineage import similarity, unit
from morph_dist.perception.solids import fitting
from morph_dist.perception.solids.dossier import Anchors, Failure, hit_shares
from morph_dist.perception.solids.evidence import log_ratios
from morph_dist.perception.solids.substrate import Substrate, substrate_of

MOST_ENCOUNTERS = 32
"""Whose views are forecast, of the old identities and of the recent ones."""
MOST_TURNED = 256
MOST_PAIRED = 1024
TAIL = 0.99
ANGLE_TOLERANCE_RAD = math.radians(10)


@torch.inference_mode()
def measure(promoted: Weights, candidate: Weights, anchors: Anchors, failure: Failure) -> Trial:
    before, after = substrate_of(promoted), substrate_of(candidate)
    is_recent = anchors.is_recent[anchors.starts]
    counts = int((~is_recent).sum()), int(is_recent.sum())
    if not all(np.isfinite(array).all() for array in candidate.values()):
        return Trial(failure, *counts, is_finite=False)
    if not all(counts):
        return Trial(failure, *counts)
    old_keys, new_keys = before.keys(anchors.image), after.keys(anchors.image)
    step = after.lineage.maps[before.lineage.version]
    protected, expected = unit(new_keys @ step @ step.T), unit(old_keys @ step.T)
    residuals = np.linalg.norm(protected - expected, axis=1)
    paired = slice(None, None, math.ceil(len(anchors) / MOST_PAIRED))
    distances = [torch.pdist(torch.tensor(keys[paired])) for keys in (old_keys, protected)]

    fresh = [_hits(keys @ keys.T, anchors) for keys in (old_keys, new_keys)]
    migrated = unit(anchors.carried @ step.T)
    stored = [
        _hits(similarity(old_keys, anchors.carried, anchors.version, before.lineage.maps), anchors),
        _hits(similarity(new_keys, migrated, anchors.version, after.lineage.maps), anchors),
    ]
    # A consolidation migrates by re-encoding every anchor.
    if after.lineage.loses(before.lineage.version):
        stored[1] = fresh[1]
    old = anchors[~anchors.is_recent]
    resonance, decoder, residual_head = _forecasts(before, after, old)
    if failure == "retrieval":
        remedy = _change(*(hits[is_recent] for hits in fresh))
    else:
        remedy = _forecasts(before, after, anchors[anchors.is_recent])[0]
    return Trial(
        failure,
        *counts,
        migrated=_change(*(hits[~is_recent] for hits in stored)),
        re_encoded=_change(*(hits[~is_recent] for hits in fresh)),
        resonance=resonance,
        mean_residual=float(residuals.mean()),
        tail_residual=float(np.quantile(residuals, TAIL)),
        distortion=float((distances[1] - distances[0]).abs().mean() / distances[0].mean()),
        operators=_change(_turns_found(before, old), _turns_found(after, old)),
        decoder=decoder,
        residual_head=residual_head,
        remedy=remedy,
    )


def _change(before: np.ndarray, after: np.ndarray) -> Change:
    error = np.std(after - before) / math.sqrt(max(1, len(before) - 1))
    return Change(float(np.mean(before)), float(np.mean(after)), float(error))


def _hits(cosines: np.ndarray, anchors: Anchors) -> np.ndarray:
    """For each identity."""
    shares = []
    for start, end in zip(anchors.starts, [*anchors.starts[1:], len(anchors)], strict=True):
        rows = cosines[start:end]
        rival = np.maximum(rows[:, :start].max(1, initial=-1), rows[:, end:].max(1, initial=-1))
        shares.append(hit_shares(rows[:, start:end], rival))
    return np.array(shares)


def _turns_found(substrate: Substrate, anchors: Anchors) -> np.ndarray:
    """Whether the operator of a quarter turn, and no other, predicts each turned view's code.

    Q acts on keys, which no turn moves, so conjugating the operators leaves them as they are.
    """
    images = anchors.image[:: math.ceil(len(anchors) / MOST_TURNED)]
    codes = substrate.encode(images), substrate.encode(np.rot90(images, axes=(2, 3)).copy())
    angle_rad, _ = substrate.encoder.align(*codes)
    return ((angle_rad - math.pi / 2).abs() < ANGLE_TOLERANCE_RAD).float().numpy()


def _forecasts(before: Substrate, after: Substrate, anchors: Anchors) -> list[Change]:
    """The share of views that resonate with their identity's others, and the surprise of the
    group path alone and with the residual head."""
    data = fitting.transitions(anchors.encounters(MOST_ENCOUNTERS), np.random.default_rng(0))
    figures = [
        (
            np.float32(log_ratios(each(data.sketches), data.outcomes.numpy()) > 0),
            fitting.surprise(each, data.sketches, data.outcomes, with_residual=False).numpy(),
            fitting.surprise(each, data.sketches, data.outcomes, with_residual=True).numpy(),
        )
        for each in (before, after)
    ]
    return [_change(*pair) for pair in zip(*figures, strict=True)]
