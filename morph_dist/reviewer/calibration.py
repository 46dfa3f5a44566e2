"""Measures a candidate's imagination against episodes that it was not trained on."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from morph_dist.control.networks import Networks
from morph_dist.control.normaliser import VARIANCE_FLOOR
from morph_dist.control.planning.calibration import (
    CONTACT_CLASSES,
    HORIZONS,
    SPEED_RANGES,
    Alarm,
    Calibration,
    Table,
    ValueCheck,
    conditions,
    fingerprint,
    speed_range,
)
from morph_dist.control.planning.factors import Factors, Layout
from morph_dist.control.planning.imagination import Futures, Imagination
from morph_dist.control.tape import last_rows, situations

COVERAGE = 0.95
MOST_WINDOWS = 12_000
MOST_STEPS = 240_000
"""In the windows of one horizon together."""
BATCH_WINDOWS = 1000
LATER_TAUS = 3
"""The length of the windows that check the critics. They hold 95% of the discount's weight."""
SETTLING_STEPS = 5
"""In which a body comes to stand, and has yet to touch anything else."""
LEAST_EPISODES = 20
QUIET_SHARE = 0.95
"""Of sound episodes, in which a factor's flag never rises."""
SHRINKAGE = 0.1


class Windows(NamedTuple):
    """The deterministic continuation from real moments, and the utility that really followed."""

    futures: Futures
    real_sum: np.ndarray

    @property
    def errors(self) -> np.ndarray:
        return np.abs(self.futures.utility_sum - self.real_sum)


def calibrate(networks: Networks, rows: np.ndarray) -> Calibration:
    """`rows` are a tape of the policies' own episodes."""
    imagination = Imagination(networks)
    networks = imagination.networks  # On the CPU, wherever the review was played.
    touches = (rows["observation"][:, networks.spec.touch_mask] > 0).sum(1)
    resting_touches = float(np.median(touches[rows["step"] < SETTLING_STEPS]))
    tables = {
        name: _table(windows(imagination, rows, horizon), resting_touches)
        for name, horizon in HORIZONS.items()
    }
    value = _check_value(imagination, rows)
    return Calibration(
        fingerprint(networks), resting_touches, tables, value, _alarms(networks, rows)
    )


def windows(imagination: Imagination, rows: np.ndarray, horizon: int) -> Windows:
    random = np.random.default_rng(horizon)
    at, real_sum = _real_sums(imagination, rows, horizon)
    contacts = len(imagination.networks.model.touch)
    futures = _continue(imagination, rows, at, random.logistic(size=(len(at), horizon, contacts)))
    return Windows(futures, real_sum)


def persistent_innovations(networks: Networks, rows: np.ndarray) -> np.ndarray:
    """`[row, channel]`, as the factors would have had them at each moment of a tape."""
    firsts = np.flatnonzero(rows["step"] == 0)
    lasts = last_rows(rows)[firsts]
    factors = Factors(networks, len(firsts))
    found = np.zeros((len(rows), len(factors.layout.channels)), np.float32)
    for step in range(rows["step"].max() + 1 if found.size else 0):
        at, is_open = np.minimum(firsts + step, lasts), firsts + step <= lasts
        factors.observe(rows["observation"][at], np.full(len(at), step == 0))
        found[at[is_open]] = factors.persistent_innovation[is_open]
        factors.expect(situations(rows, at, networks.settings.window), rows["command"][at])
    return found


def _real_sums(
    imagination: Imagination, rows: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where windows start, and their discounted utility.

    Nothing is earned after a terminal, but a window that a time limit cuts short is unknown.
    """
    lasts = last_rows(rows)
    at = np.flatnonzero((np.arange(len(rows)) + steps - 1 <= lasts) | rows["terminal"][lasts])
    at = np.random.default_rng(steps).permutation(at)[: min(MOST_WINDOWS, MOST_STEPS // steps)]
    ahead, last = at[:, None] + np.arange(steps), lasts[at, None]
    utility = rows["utility"][np.minimum(ahead, last)] * (ahead <= last)
    return at, utility @ imagination.discounts(steps)


def _continue(
    imagination: Imagination, rows: np.ndarray, at: np.ndarray, contact_noise: np.ndarray
) -> Futures:
    networks = imagination.networks
    batches = []
    for part in np.array_split(np.arange(len(at)), 1 + len(at) // BATCH_WINDOWS):
        still = np.zeros((len(part), 1, 1, networks.spec.action_size))
        situation = situations(rows, at[part], networks.settings.window)
        batches.append(imagination.futures(situation, still, contact_noise[part]))
    return Futures(*(np.concatenate(field)[:, 0] for field in zip(*batches, strict=True)))


def _table(found: Windows, resting_touches: float) -> Table:
    """Each contact class's windows are cut by speed into ranges of equal count."""
    contact, speed = conditions(found.futures, resting_touches)
    is_finite = np.isfinite(found.errors) & np.isfinite(speed)
    table = Table([], [], [])
    for each in range(len(CONTACT_CLASSES)):
        among = is_finite & (contact == each)
        fastest = [_quantile(speed[among], (1 + at) / SPEED_RANGES) for at in range(SPEED_RANGES)]
        ranges = speed_range(np.array(fastest), speed[among])
        errors = [found.errors[among][ranges == at] for at in range(SPEED_RANGES)]
        table.fastest.append(fastest)
        table.bounds.append([_quantile(cell, COVERAGE) for cell in errors])
        table.windows.append([len(cell) for cell in errors])
    return table


def _check_value(imagination: Imagination, rows: np.ndarray) -> ValueCheck:
    """Where utility has no bound, neither has what follows a window, so nothing is checked."""
    networks, spec = imagination.networks, imagination.networks.spec
    steps = math.ceil(LATER_TAUS * spec.discount_tau_s / spec.decision_s)
    if math.isinf(spec.utility_bound):
        return ValueCheck(0, 0.0, 0.0)
    at, real = _real_sums(imagination, rows, steps)
    if not len(at) or not real.var():
        return ValueCheck(len(at), 0.0, 0.0)
    no_steps = np.zeros((len(at), 0, len(networks.model.touch)))
    error = _continue(imagination, rows, at, no_steps).terminal_value - real
    tail = math.exp(-LATER_TAUS) * spec.utility_bound * networks.normaliser.horizon
    explained = float(1 - error.var() / real.var())
    return ValueCheck(len(at), explained, _quantile(np.abs(error), COVERAGE) + tail)


def _alarms(networks: Networks, rows: np.ndarray) -> dict[str, Alarm]:
    """Half of the episodes without a mishap say what is usual, and the others set the levels."""
    rows = rows[~rows["terminal"][last_rows(rows)]]
    firsts = np.flatnonzero(rows["step"] == 0)
    if len(firsts) < LEAST_EPISODES:
        return {}
    innovations = persistent_innovations(networks, rows)
    fitted, rest = firsts[len(firsts) // 2], firsts[len(firsts) // 2 :]
    alarms = {}
    for name, part in Layout(networks.spec).factors.items():
        usual = innovations[:fitted, part].astype(float)
        variances, axes = np.linalg.eigh(np.cov(usual.T))
        whitening = axes / np.sqrt(variances + SHRINKAGE * variances.mean() + VARIANCE_FLOOR)
        alarm = Alarm(usual.mean(0).tolist(), whitening.round(3).tolist(), 0)
        peaks = np.maximum.reduceat(alarm.distance(innovations[:, part]), rest)
        alarms[name] = dataclasses.replace(alarm, level=_quantile(peaks, QUIET_SHARE))
    return alarms


def _quantile(values: np.ndarray, share: float) -> float:
    return float(np.quantile(values, share, method="higher")) if len(values) else 0.0
