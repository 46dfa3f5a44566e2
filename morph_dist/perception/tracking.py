"""Groups to tracks that last through occlusion."""

import math
from typing import NamedTuple

import numpy as np

from morph_dist.core.motion import portable
from morph_dist.core.protocols import Sight
from morph_dist.perception.grouping import (
    COLUMNS,
    CUED,
    EXTENT,
    FRAGMENT_GAP_M,
    MAX_GROUPS,
    PIXELS,
    UNTRACKED,
    Cloud,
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
ESTABLISHED = 3.0
VELOCITY_GAIN = 0.4
_UNCLAIMED = UNTRACKED - 1


class Pairing(NamedTuple):
    """Room for matching one world's tracks to its groups."""

    expected: np.ndarray
    """The tracks, placed where each is now expected."""
    costs: np.ndarray
    """`[slot, group]` in metres. Infinite where the pair cannot be one object."""
    slots: np.ndarray
    """Of the groups."""

    @staticmethod
    def empty() -> "Pairing":
        expected, costs = np.empty((MAX_TRACKS, TRACK_COLUMNS)), np.empty((MAX_TRACKS, MAX_GROUPS))
        return Pairing(expected, costs, np.empty(MAX_GROUPS, np.int64))


def track_on_host(
    sight: Sight,
    cues: np.ndarray,
    duration_s: float,
    tracks: np.ndarray,
    births: np.ndarray,
    targets: np.ndarray,
) -> np.ndarray:
    """Advance `tracks` `[world, slot, column]` by one frame, never evicting the `targets`.

    Gives each pixel's slot, `[world, eye, row, column]`.
    """
    owners = np.empty(sight.depth_m.shape, np.int8)
    images = sight.rgb, sight.depth_m, sight.own_depth_m
    eyes = sight.eye_position, sight.eye_rotation
    scale = sight.tan_half_fov, sight.floor_m
    room = Cloud.empty(owners.shape[1:]), Pairing.empty()
    _track_worlds(*images, *eyes, *scale, cues, duration_s, tracks, births, targets, owners, *room)
    return owners


@portable
def _track_worlds(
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
    cloud: Cloud,
    pairing: Pairing,
) -> None:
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
            cloud,
        )
        births[world] = follow(
            cloud,
            count,
            pairing,
            duration_s,
            tracks[world],
            births[world],
            targets[world],
            owners[world],
        )


@portable
def follow(
    cloud: Cloud,
    count: int,
    pairing: Pairing,
    duration_s: float,
    tracks: np.ndarray,
    births: int,
    target: int,
    owners: np.ndarray,
) -> int:
    """Advance one world's tracks by the `count` points of a frame. Gives the births so far."""
    merge_fragments(cloud, count)
    _advance(tracks, pairing.expected, duration_s, target)
    _split_by_motion(cloud, count, tracks, pairing)
    found = summarise(cloud, count)
    _price(tracks, cloud.groups, found, pairing)
    _match(tracks, cloud.groups, found, pairing)
    births = _admit(tracks, cloud.groups, found, pairing.slots, births, target)
    _paint(owners, cloud.point_at, cloud.labels, pairing.slots)
    return births


@portable
def _paint(owners: np.ndarray, point_at: np.ndarray, labels: np.ndarray, slots: np.ndarray) -> None:
    for eye in range(owners.shape[0]):
        for row in range(owners.shape[1]):
            for column in range(owners.shape[2]):
                owner = point_at[eye, row, column]
                if owner >= 0:
                    label = labels[owner]
                    owner = slots[label] if label >= 0 else UNTRACKED
                owners[eye, row, column] = np.int8(owner)


@portable
def _advance(tracks: np.ndarray, expected: np.ndarray, duration_s: float, target: int) -> None:
    """Age the tracks, and fill `expected`."""
    for slot in range(tracks.shape[0]):
        for column in range(TRACK_COLUMNS):
            expected[slot, column] = tracks[slot, column]
        tracks[slot, HIDDEN_S] += duration_s
        tracks[slot, UNCERTAIN] = 0.0
        if tracks[slot, HIDDEN_S] > FORGET_S and slot != target:
            tracks[slot, NUMBER] = 0.0
        coast_s = min(tracks[slot, HIDDEN_S], COAST_S)
        for axis in range(3):
            expected[slot, axis] += coast_s * tracks[slot, VELOCITY + axis]


@portable
def _inside(
    expected: np.ndarray, costs: np.ndarray, slot: int, groups: np.ndarray, found: int, group: int
) -> bool:
    """Whether the track is expected within that group, and suits no other better."""
    if expected[slot, NUMBER] <= 0.0 or costs[slot, group] == math.inf:
        return False
    for other in range(found):
        if costs[slot, other] < costs[slot, group]:
            return False
    return distance(expected[slot], groups[group]) < groups[group, EXTENT] + FRAGMENT_GAP_M


@portable
def _split_by_motion(cloud: Cloud, count: int, tracks: np.ndarray, pairing: Pairing) -> None:
    """Settle each group that holds two tracks.

    If they came in with different motions they are two objects that touch, and the pixels are
    shared out. Otherwise nothing tells them apart, and the older track stands for both,
    unless it was a mere fragment.
    """
    groups, expected, costs = cloud.groups, pairing.expected, pairing.costs
    found = summarise(cloud, count)
    _price(tracks, groups, found, pairing)
    for group in range(found):
        for old in range(tracks.shape[0]):
            if not _inside(expected, costs, old, groups, found, group):
                continue
            for young in range(tracks.shape[0]):
                is_younger = tracks[young, NUMBER] > tracks[old, NUMBER] > 0.0
                if not (is_younger and _inside(expected, costs, young, groups, found, group)):
                    continue
                relative_speed = distance(tracks[old][VELOCITY:], tracks[young][VELOCITY:])
                if tracks[young, SIGHTINGS] >= ESTABLISHED and relative_speed > SEPARATE_M_PER_S:
                    spare = MAX_GROUPS + young
                    split_between(cloud, count, group, spare, expected[old], expected[young])
                elif tracks[young, PIXELS] > 2.0 * tracks[old, PIXELS]:
                    tracks[old, NUMBER] = 0.0
                else:
                    tracks[young, NUMBER] = 0.0


@portable
def _price(tracks: np.ndarray, groups: np.ndarray, found: int, pairing: Pairing) -> None:
    costs = pairing.costs
    for slot in range(tracks.shape[0]):
        track, expected = tracks[slot], pairing.expected[slot]
        for index in range(found):
            costs[slot, index] = math.inf
            if track[NUMBER] <= 0.0 or track[CUED] != groups[index, CUED]:
                continue
            group = groups[index]
            miss_m = distance(expected, group)
            extent_m = max(track[EXTENT], group[EXTENT])
            if miss_m < GATE_M + 2.0 * extent_m + GATE_GROWTH_M_PER_S * track[HIDDEN_S]:
                doubt_m = DOUBT_M_PER_S * min(track[HIDDEN_S], COAST_S)
                costs[slot, index] = miss_m + doubt_m + COLOUR_M * contrast(track, group)


@portable
def _match(tracks: np.ndarray, groups: np.ndarray, found: int, pairing: Pairing) -> None:
    """Update the tracks whose correspondence agrees both ways in time. Fills each group's slot.

    Forward, a track picks the group it became. Backward, a group picks the track it came from. A
    track whose pick has a rival in either direction is marked uncertain, and with a backward rival
    it stays as it was. One whose pick clearly came from another track is hidden.
    """
    costs, slots = pairing.costs, pairing.slots
    for group in range(found):
        slots[group] = _UNCLAIMED
    for slot in range(tracks.shape[0]):
        pick, cost = -1, math.inf
        for group in range(found):
            if costs[slot, group] < cost:
                pick, cost = group, costs[slot, group]
        if pick < 0:
            continue
        forward, backward = math.inf, math.inf
        for group in range(found):
            if group != pick:
                forward = min(forward, costs[slot, group])
        for other in range(tracks.shape[0]):
            if other != slot:
                backward = min(backward, costs[other, pick])
        if backward < cost - RIVAL_M:
            continue
        slots[pick] = slot
        if min(forward, backward) < cost + RIVAL_M:
            tracks[slot, UNCERTAIN] = 1.0
        if backward >= cost + RIVAL_M:
            _observe(tracks[slot], groups[pick])


@portable
def _observe(track: np.ndarray, group: np.ndarray) -> None:
    gain = max(VELOCITY_GAIN, 1.0 / track[SIGHTINGS])
    for axis in range(3):
        measured = (group[axis] - track[axis]) / track[HIDDEN_S]
        track[VELOCITY + axis] += gain * (measured - track[VELOCITY + axis])
    for column in range(COLUMNS):
        track[column] = group[column]
    track[HIDDEN_S] = 0.0
    track[SIGHTINGS] += 1.0


@portable
def _evict(tracks: np.ndarray, found: int, slots: np.ndarray) -> int:
    """If no track is cued, free the smallest one's slot. Gives that, or else -1."""
    chosen, least = -1, math.inf
    for slot in range(tracks.shape[0]):
        if tracks[slot, CUED] > 0.0:
            return -1
        if tracks[slot, PIXELS] < least:
            chosen, least = slot, tracks[slot, PIXELS]
    for group in range(found):
        if slots[group] == chosen:
            slots[group] = UNTRACKED
    return chosen


@portable
def _admit(
    tracks: np.ndarray, groups: np.ndarray, found: int, slots: np.ndarray, births: int, target: int
) -> int:
    """Start a track for each unclaimed group, in an empty slot or the longest hidden one.

    Where clutter fills every slot, a cued group takes one from it.
    """
    for group in range(found):
        if slots[group] != _UNCLAIMED:
            continue
        chosen, longest_s = -1, 0.0
        for slot in range(tracks.shape[0]):
            hidden_s = tracks[slot, HIDDEN_S] if tracks[slot, NUMBER] > 0.0 else math.inf
            if slot != target and hidden_s > longest_s:
                chosen, longest_s = slot, hidden_s
        if chosen < 0 and groups[group, CUED] > 0.0:
            chosen = _evict(tracks, found, slots)
        slots[group] = UNTRACKED if chosen < 0 else chosen
        if chosen < 0:
            continue
        births += 1
        for column in range(TRACK_COLUMNS):
            tracks[chosen, column] = 0.0
        for column in range(COLUMNS):
            tracks[chosen, column] = groups[group, column]
        tracks[chosen, NUMBER] = float(births)
        tracks[chosen, SIGHTINGS] = 1.0
    return births
