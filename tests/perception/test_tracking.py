"""Scenes of balls and a screen, drawn by the real ray caster."""

import numpy as np
import pytest

from morph_dist.core.protocols import Cue, Sight
from morph_dist.perception.perceiver import NO_TARGET, Perceiver
from morph_dist.perception.tracking import HIDDEN_S, NUMBER, UNCERTAIN, VELOCITY
from morph_dist.worlds.lift import LiftWorlds
from morph_dist.worlds.raycast import Geoms, look_at, render
from morph_dist.worlds.shapes import BOX, SPHERE

RED, BLUE, GREY = (0.9, 0.1, 0.1), (0.1, 0.2, 0.9), (0.5, 0.5, 0.5)
EYE = np.array([0, 0, 1.0])


def ball(x, y, colour=RED, z=1.0):
    return SPHERE, (0.04, 0, 0), (x, y, z), colour


def draw(things, eyes, rotation):
    kind, size, position, colour = map(np.array, zip(*things, strict=True))
    upright = np.tile(np.eye(3).ravel(), (1, len(kind), 1))
    geoms = Geoms(kind, size[None], position[None], upright, colour[None])
    ids = np.arange(len(kind))
    return render(geoms, ids[:0], ids, eyes, rotation, 0.7, 32)


class Viewer:
    def __init__(self, cue=RED):
        self.perceiver = Perceiver(1, 0.05)
        self.tracks = self.perceiver.tracks[0]
        self.fresh = True
        facing = look_at(EYE, np.array([1, 0, 1.0]))[None, None]
        self.cue = draw([ball(0.15, 0, cue)], EYE[None, None], facing)

    def see(self, things, eye=EYE, gaze=(1, 0, 1)):
        rotation = look_at(eye, np.array(gaze, float))
        eyes = np.array([[eye + 0.03 * rotation[:, 0], eye - 0.03 * rotation[:, 0]]])
        rotations = np.array([[rotation, rotation]])
        hands = np.zeros((1, 2, 3)), np.tile(np.eye(3), (1, 2, 1, 1))
        cue = Cue(self.cue.rgb[:, 0], self.cue.depth_m[:, 0])
        sight = Sight(*draw(things, eyes, rotations), 0.7, eyes, rotations, *hands, cue)
        features = self.perceiver.see(sight, np.array([self.fresh]))
        self.fresh = False
        return features

    def nearest(self, thing):
        distance = np.linalg.norm(self.tracks[:, :3] - thing[2], axis=1)
        distance[self.tracks[:, NUMBER] == 0] = np.inf
        assert distance.min() < 0.05
        return self.tracks[distance.argmin()].copy()


@pytest.mark.parametrize("colour", [RED, BLUE], ids=["alike", "unlike"])
@pytest.mark.parametrize("gap", [0.09, 0.2])
@pytest.mark.parametrize("frames", [15, 30])
def test_two_crossing_objects_do_not_swap(colour, gap, frames):
    viewer, numbers = Viewer(), []
    for y in np.linspace(-0.25, 0.25, frames):
        things = [ball(0.5, y), ball(0.5 + gap, -y, colour)]
        viewer.see(things)
        if abs(y) == 0.25:
            numbers.append([viewer.nearest(thing)[NUMBER] for thing in things])
    assert numbers[0] == numbers[1]
    assert sorted(numbers[0]) == [1, 2]


def test_a_track_lasts_while_its_object_passes_behind_a_screen():
    viewer, hidden_s, targets = Viewer(), [], set()
    for y in np.linspace(-0.35, 0.35, 30):
        viewer.see([ball(0.7, y), (BOX, (0.01, 0.11, 0.11), (0.5, 0, 1), GREY)])
        target = viewer.tracks[viewer.perceiver.targets[0]]
        hidden_s.append(target[HIDDEN_S])
        targets.add(target[NUMBER])
    assert max(hidden_s) >= 0.3
    assert len(targets) == 1
    assert viewer.nearest(ball(0.7, 0.35))[NUMBER] in targets


def test_the_eyes_own_motion_is_discounted():
    viewer = Viewer()
    for turn in np.linspace(-0.3, 0.3, 12):
        viewer.see([ball(0.5, 0)], EYE + np.array([0, -turn / 3, turn / 4]), (1, turn, 1))
        track = viewer.nearest(ball(0.5, 0))
        assert track[NUMBER] == 1
    assert np.linalg.norm(track[VELOCITY : VELOCITY + 3]) < 0.1


def test_a_correspondence_with_a_rival_is_marked_uncertain():
    forward, backward = Viewer(), Viewer()
    one, two = [ball(0.5, 0)], [ball(0.5, -0.09), ball(0.5, 0.09)]
    for viewer, before, after in ((forward, one, two), (backward, two, one)):
        for _ in range(3):
            viewer.see(before)
        assert not viewer.tracks[:, UNCERTAIN].any()
        viewer.see(after)
        assert viewer.tracks[0, UNCERTAIN]


@pytest.mark.parametrize(("cue", "y"), [(RED, -0.15), (BLUE, 0.15)])
def test_the_cue_picks_the_target(cue, y):
    viewer = Viewer(cue)
    viewer.see([ball(0.5, -0.15, RED), ball(0.5, 0.15, BLUE)])
    assert viewer.tracks[viewer.perceiver.targets[0], 1] == pytest.approx(y, abs=0.02)


def test_with_nothing_like_the_cue_there_is_no_target():
    viewer = Viewer(BLUE)
    assert not viewer.see([ball(0.5, 0)]).any()
    assert viewer.perceiver.targets[0] == NO_TARGET


@pytest.mark.parametrize("split", ["train", "held-out"])
def test_in_lift_the_target_is_the_ball(split):
    worlds, perceiver = LiftWorlds(64, split), Perceiver(64, 0.05)
    worlds.reset(np.arange(64), np.arange(64))
    from_hands = perceiver.see(worlds.sense().sight, np.ones(64, bool))[:, 12:18].reshape(64, 2, 3)
    distance_m = np.linalg.norm(from_hands, axis=2).min(1)
    np.testing.assert_allclose(distance_m, worlds.truth().hand_distance_m, atol=0.04)


@pytest.mark.parametrize("rows", [2, 6], ids=["more than the tracks", "more than the groups"])
def test_clutter_does_not_crowd_the_target_out(rows):
    places = [(y, 1.6 - 0.16 * row) for row in range(rows) for y in np.linspace(-0.6, 0.6, 7)]
    target = ball(1, 0.05, z=0.42)
    viewer = Viewer()
    for _ in range(2):
        features = viewer.see([*(ball(1, y, BLUE, z) for y, z in places), target])
        np.testing.assert_allclose(features[0, 21:24], target[2], atol=0.05)
