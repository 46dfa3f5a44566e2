"""Groups to tracks that last through occlusion."""

import math

import numpy as np

from morph_dist.core.motion import kernel
from morph_dist.perception.grouping import (
    COLUMNS,
    CUED,
    EXTENT,
    FRAGMENT_GAP_M,
    MAX_GROUPS,
    PIXELS,
    POINT_COLUMNS,
    UNTRACKED,
    contrast,
    distance,
    merge_fragments,
    segment,
    split_between,
    summarise,
)

# A track is the group that it last matched, followed by these columns.
VELOCITY = COLUMNS
NUMBER, HIDDEN_S, SIGHTINGS, UNCERTAIN = range(COLUMNS + 3, COLUMNS + 7)
TRACK_COLUMNS = COLUMNS + 7
"""A slot whose NUMBER is zero is empty."""

MAX_TRACKS = 8
COAST_S = 1.0
"""A hidden track is expected to keep its velocity for this long."""
GATE_M = 0.12
GATE_GROWTH_M_PER_S = 1.0
DOUBT_M_PER_S = 0.2
"""A track that has been hidden has a weaker claim on a group."""
RIVAL_M = 0.015
"""A second match that costs less than this much more makes the first uncertain."""
COLOUR_M = 0.15
"""What a unit of chromaticity costs. An object's mean colour changes as it shows other sides."""
FORGET_S = 1.5
SEPARATE_M_PER_S = 0.15
ESTABLISHED = 3
VELOCITY_GAIN = 0.4
_UNCLAIMED = UNTRACKED - 1


@kernel
def track_worlds(
    rgb: np.ndarray,
    depth_m: np.ndarray,
    own_depth_m: np.ndarray,
    eye_position: np.ndarray,
    eye_rotation: np.ndarray,
    tan_half_fov: float,
    floor_m: float,
    cues: np.ndarray,
    duration_s: float,
    tracks: np.ndarray,
    births: np.ndarray,
    targets: np.ndarray,
    owners: np.ndarray,
) -> None:
    """Advance `tracks` `[world, slot, column]` by one frame, never evicting the `targets`.

    `owners` gets each pixel's slot, `[world, eye, row, column]`.
    """
    point_at = np.empty(depth_m[0].shape, np.int64)
    all_points = np.empty((depth_m[0].size, POINT_COLUMNS))
    all_labels = np.empty(depth_m[0].size, np.int64)
    for world in range(len(tracks)):
        count = segment(
            rgb[world],
            depth_m[world],
            own_depth_m[world],
            eye_position[world],
            eye_rotation[world],
            tan_half_fov,
            floor_m,
            cues[world],
            all_points,
            all_labels,
            point_at,
        )
        points, labels = all_points[:count], all_labels[:count]
        merge_fragments(points, labels)
        expected = _advance(tracks[world], duration_s, targets[world])
        _split_by_motion(points, labels, tracks[world], expected)
        groups = summarise(points, labels)
        costs = _costs(tracks[world], expected, groups)
        slots = _match(tracks[world], groups, costs)
        births[world] = _admit(tracks[world], groups, slots, births[world], targets[world])
        _paint(owners[world].ravel(), point_at.ravel(), labels, slots)


@kernel
def _paint(owners: np.ndarray, point_at: np.ndarray, labels: np.ndarray, slots: np.ndarray) -> None:
    for pixel in range(len(owners)):
        point = point_at[pixel]
        if point < 0:
            owners[pixel] = point
        else:
            owners[pixel] = slots[labels[point]] if labels[point] >= 0 else UNTRACKED


@kernel
def _advance(tracks: np.ndarray, duration_s: float, target: int) -> np.ndarray:
    """Age the tracks, and return copies placed where each is now expected."""
    expected = tracks.copy()
    for slot in range(len(tracks)):
        tracks[slot, HIDDEN_S] += duration_s
        tracks[slot, UNCERTAIN] = 0
        if tracks[slot, HIDDEN_S] > FORGET_S and slot != target:
            tracks[slot, NUMBER] = 0
        coast_s = min(tracks[slot, HIDDEN_S], COAST_S)
        for axis in range(3):
            expected[slot, axis] += coast_s * tracks[slot, VELOCITY + axis]
    return expected


@kernel
def _inside(track: np.ndarray, groups: np.ndarray, costs: np.ndarray, group: int) -> bool:
    """Whether the track is expected within that group, and suits no other better."""
    near = distance(track, groups[group]) < groups[group, EXTENT] + FRAGMENT_GAP_M
    return track[NUMBER] > 0 and near and costs[group] == costs.min() < math.inf


@kernel
def _split_by_motion(
    points: np.ndarray, labels: np.ndarray, tracks: np.ndarray, expected: np.ndarray
) -> None:
    """Settle each group that holds two tracks.

    If they came in with different motions they are two objects that touch, and the pixels are
    shared out. Otherwise nothing tells them apart, and the older track stands for both,
    unless it was a mere fragment.
    """
    groups = summarise(points, labels)
    costs = _costs(tracks, expected, groups)
    for group in range(len(groups)):
        for old in range(len(tracks)):
            if not _inside(expected[old], groups, costs[old], group):
                continue
            for young in range(len(tracks)):
                is_younger = tracks[young, NUMBER] > tracks[old, NUMBER] > 0
                if not (is_younger and _inside(expected[young], groups, costs[young], group)):
                    continue
                relative_speed = distance(tracks[old, VELOCITY:], tracks[young, VELOCITY:])
                if tracks[young, SIGHTINGS] >= ESTABLISHED and relative_speed > SEPARATE_M_PER_S:
                    spare = MAX_GROUPS + young
                    split_between(points, labels, group, spare, expected[old], expected[young])
                elif tracks[young, PIXELS] > 2 * tracks[old, PIXELS]:
                    tracks[old, NUMBER] = 0
                else:
                    tracks[young, NUMBER] = 0


@kernel
def _costs(tracks: np.ndarray, expected: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """`[slot, group]` in metres. Infinite where the pair cannot be one object."""
    costs = np.full((len(tracks), len(groups)), math.inf)
    for slot, track in enumerate(tracks):
        for index, group in enumerate(groups):
            miss_m = distance(expected[slot], group)
            extent_m = max(track[EXTENT], group[EXTENT])
            gate_m = GATE_M + 2 * extent_m + GATE_GROWTH_M_PER_S * track[HIDDEN_S]
            if track[NUMBER] > 0 and miss_m < gate_m and track[CUED] == group[CUED]:
                doubt_m = DOUBT_M_PER_S * min(track[HIDDEN_S], COAST_S)
                costs[slot, index] = miss_m + doubt_m + COLOUR_M * contrast(track, group)
    return costs


@kernel
def _match(tracks: np.ndarray, groups: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Update the tracks whose correspondence agrees both ways in time. Gives each group's slot.

    Forward, a track picks the group it became. Backward, a group picks the track it came from. A
    track whose pick has a rival in either direction is marked uncertain, and with a backward rival
    it stays as it was. One whose pick clearly came from another track is hidden.
    """
    slots = np.full(len(groups), _UNCLAIMED)
    for slot, track in enumerate(tracks):
        pick, cost = -1, math.inf
        for group in range(len(groups)):
            if costs[slot, group] < cost:
                pick, cost = group, costs[slot, group]
        if pick < 0:
            continue
        forward = backward = math.inf
        for group in range(len(groups)):
            if group != pick:
                forward = min(forward, costs[slot, group])
        for other in range(len(tracks)):
            if other != slot:
                backward = min(backward, costs[other, pick])
        if backward < cost - RIVAL_M:
            continue
        slots[pick] = slot
        if backward < cost + RIVAL_M:
            track[UNCERTAIN] = 1
            continue
        if forward < cost + RIVAL_M:
            track[UNCERTAIN] = 1
        _observe(track, groups[pick])
    return slots


@kernel
def _observe(track: np.ndarray, group: np.ndarray) -> None:
    gain = max(VELOCITY_GAIN, 1 / track[SIGHTINGS])
    for axis in range(3):
        measured = (group[axis] - track[axis]) / track[HIDDEN_S]
        track[VELOCITY + axis] += gain * (measured - track[VELOCITY + axis])
    for column in range(COLUMNS):
        track[column] = group[column]
    track[HIDDEN_S] = 0
    track[SIGHTINGS] += 1


@kernel
def _admit(
    tracks: np.ndarray, groups: np.ndarray, slots: np.ndarray, births: int, target: int
) -> int:
    """Start a track for each unclaimed group, in an empty slot or the longest hidden one."""
    for index, group in enumerate(groups):
        if slots[index] != _UNCLAIMED:
            continue
        chosen, longest_s = -1, 0.0
        for slot, track in enumerate(tracks):
            hidden_s = track[HIDDEN_S] if track[NUMBER] > 0 else math.inf
            if slot != target and hidden_s > longest_s:
                chosen, longest_s = slot, hidden_s
        slots[index] = UNTRACKED if chosen < 0 else chosen
        if chosen < 0:
            continue
        births += 1
        for column in range(TRACK_COLUMNS):
            tracks[chosen, column] = group[column] if column < COLUMNS else 0.0
        tracks[chosen, NUMBER] = births
        tracks[chosen, SIGHTINGS] = 1
    return births
