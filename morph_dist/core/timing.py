"""Recovers a recording's clock offsets, delays and actuator lag from its packets and commands."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from morph_dist.core.flaws import MOST_LAG_MS, Flaws, SenseFlaws
from morph_dist.core.packets import ROUNDING_S, offsets_s
from morph_dist.core.recordings import Recording
from morph_dist.core.records import SenseStatus

ERRORS = 5.0
"""Standard errors by which an estimate may miss."""
LEAST_MARGIN_MS = 1.0
MOST_MISFIT = 1e-3
"""Of the realised commands, in half ranges."""


@dataclass(frozen=True)
class SenseTiming:
    sense: str
    readings: int
    lost: int
    corrupted: int
    offset_ms: float | None
    delay_ms: float | None
    jitter_ms: float | None
    margin_ms: float | None
    """Of the offset and the delay."""


def sense_timings(recording: Recording) -> list[SenseTiming]:
    """A stamp's age on arrival is the delay less the offset. Only the exchanges part the two."""
    about, timings = recording.about, []
    streams = zip(about.streams, about.latency_s, recording.rows["packets"].T, strict=True)
    for name, latency_s, packets in streams:
        counts = np.bincount(packets["status"], minlength=len(SenseStatus)).tolist()
        kinds = SenseStatus.PRESENT, SenseStatus.FAILED, SenseStatus.CORRUPTED
        sound = packets[packets["status"] == SenseStatus.PRESENT]
        exchanges = offsets_s(sound)[np.isfinite(offsets_s(sound))]
        figures: list[float | None] = [None] * 4
        # The first reading is of the episode's start, whatever its sense's latency.
        ages_s = (sound["received_s"] - sound["stamp_s"])[1:] - latency_s
        if len(exchanges) > 1 and len(ages_s) > 1:
            offset_s, jitter_s = exchanges.mean(), ages_s.std(ddof=1) / math.sqrt(2)
            errors_s = [each.std(ddof=1) / math.sqrt(len(each)) for each in (exchanges, ages_s)]
            margin_s = ERRORS * math.hypot(*errors_s) + LEAST_MARGIN_MS / 1000
            found_s = offset_s, ages_s.mean() + offset_s, jitter_s, margin_s
            figures = [round(1000 * float(each), 3) + 0.0 for each in found_s]
        readings, lost, corrupted = (counts[kind] for kind in kinds)
        timings.append(SenseTiming(name, readings, lost, corrupted, *figures))
    return timings


def actuator_lag_ms(recording: Recording) -> float | None:
    """The lag at which a mix of two neighbouring commands gives the realised ones, if one does."""
    rows, decision_ms = recording.rows, 1000 * recording.about.decision_s
    most = min(len(rows), math.floor(MOST_LAG_MS / decision_ms) + 1)
    sent = np.pad(rows["command"].astype(float), ((most, 0), (0, 0)))
    realised, fits = rows["realised"].ravel(), []
    for lag in range(most):
        pair = np.stack([sent[most - at :][: len(rows)].ravel() for at in (lag, lag + 1)], 1)
        shares = np.linalg.lstsq(pair, realised, rcond=None)[0]
        if shares.min() > -MOST_MISFIT and shares.sum() > MOST_MISFIT:
            fits.append((np.abs(pair @ shares - realised).max(), lag + shares[1] / shares.sum()))
    misfit, decisions = min(fits, default=(math.inf, 0))
    return round(decision_ms * float(decisions), 3) + 0.0 if misfit < MOST_MISFIT else None


def problems(
    recording: Recording, timings: list[SenseTiming], lag_ms: float | None
) -> Iterator[str]:
    """What cannot be recovered, what is out of order, and what differs from the declared flaws."""
    about, rows = recording.about, recording.rows
    flaws = Flaws.of(about.flaws)
    declared = flaws.by_place(about.streams)
    for at, timing in enumerate(timings):
        packets, stated = rows["packets"][:, at], declared.get(at, SenseFlaws())
        is_early = packets["received_s"] > rows["step"] * about.decision_s + ROUNDING_S
        if (is_early := is_early & (packets["status"] == SenseStatus.PRESENT)).any():
            step = rows["step"][is_early.argmax()]
            yield f"Decision {step} used a reading of {timing.sense} before it was received."
        if timing.offset_ms is None or timing.delay_ms is None or timing.margin_ms is None:
            yield f"Too few packets of {timing.sense} compare its clock, so it cannot be timed."
            continue
        offset_ms = 0 if about.correction else stated.offset_ms
        # A packet is never early, and never overtakes, so jitter adds to the mean delay.
        for name, found, given, slack_ms in (
            ("offset", timing.offset_ms, offset_ms, timing.margin_ms * bool(about.correction)),
            ("delay", timing.delay_ms, stated.delay_ms, stated.jitter_ms),
        ):
            if not abs(found - given) <= timing.margin_ms + slack_ms:
                yield f"The {name} of {timing.sense} is {found:g} ms, and {given:g} is declared."
    if lag_ms is None:
        yield "No lag turns the commands into those that were realised."
    elif abs(lag_ms - flaws.actuators.lag_ms) > LEAST_MARGIN_MS:
        yield f"The actuators lag by {lag_ms:g} ms, and {flaws.actuators.lag_ms:g} is declared."


def on_one_clock(recording: Recording, timings: list[SenseTiming]) -> Recording:
    """The next version, in which every sense's times are the agent's."""
    rows = recording.rows.copy()
    packets = rows["packets"]
    offset_s = np.array([timing.offset_ms for timing in timings], float) / 1000
    for name in ("stamp_s", "echo_s"):
        packets[name] -= offset_s * (packets["status"] == SenseStatus.PRESENT)
    return recording.corrected(rows, "stamps moved to the agent's clock")
