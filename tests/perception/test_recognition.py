"""Things on the real `tabletop`, through the real tracker, with the weights that ship."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from morph_dist.bench.identity.look_alikes import looks_needed
from morph_dist.bench.identity.samples import lone_view
from morph_dist.bench.identity.stage import Stage, survey
from morph_dist.control.threads import threads
from morph_dist.core.journal import News
from morph_dist.core.motion import exp
from morph_dist.core.settings import MemorySettings
from morph_dist.memory.owner import Owner
from morph_dist.perception.solids import fitting
from morph_dist.perception.solids.crops import COVERED, DEPTH, View
from morph_dist.perception.solids.inquiry import UNKNOWN, Inquiry, Rigour
from morph_dist.perception.solids.shapes import Shape, Shapes, views_of
from morph_dist.perception.solids.substrate import Substrate, shipped
from morph_dist.worlds.tabletop_objects import LID, Guest, seat


@pytest.fixture(autouse=True)
def one_thread():
    with threads(1):
        yield


@pytest.fixture
def stage():
    return Stage(shipped())


@pytest.fixture
def random():
    return np.random.default_rng(0)


def visit(stage, numbers, random, moving=False):
    encounters = stage.visit(seat(numbers, random, moving), random)
    return {each.number: each.identity for each in encounters if each.identity is not None}


def watch(stage, guests, policy, random, looks=None):
    """Its encounters, with nothing handed to the owner."""
    stage.worlds.stage(0, [guests], random)
    encounters = []
    for look, _ in enumerate(stage.looks(policy, encounters, experiments=False), 1):
        if look == looks:
            break
    return encounters


def test_things_that_return_are_known_and_newcomers_are_not(stage, random):
    first = visit(stage, [2, 3, 5], random)
    assert sorted(first.values()) == [0, 1, 2]
    assert visit(stage, [5, 6], random) == {5: first[5], 6: 3}
    assert visit(stage, [3, 2], random, moving=True) == {3: first[3], 2: first[2]}


def test_look_alikes_that_move_independently_stay_two(stage, random):
    first = visit(stage, [10, 11], random, moving=True)
    assert len(set(first.values())) == 2
    assert visit(stage, [11], random) | visit(stage, [10], random) == first


def test_a_chosen_look_settles_look_alikes_sooner_than_a_random_one(stage, random):
    made_for = {
        identity: n for each in (0, 1) for n, identity in visit(stage, [each], random).items()
    }
    chosen, chance = (looks_needed(stage, [0, 1], made_for, 0, how) for how in (True, False))
    assert chosen == {"looks": 1, "right": 1}
    assert chance["looks"] > 1


def test_from_behind_look_alikes_are_equally_likely_and_nothing_is_concluded(stage, random):
    visit(stage, [0, 1], random)
    stage.worlds.stage(0, [], np.random.default_rng(1))
    away = np.arctan2(*stage.worlds.eyes[0, 1::-1, 3]) + np.pi - 0.3
    shuffle = lambda: np.array([0.07, 0, 0])  # noqa: E731
    (encounter,) = watch(stage, [Guest(0, 0, 0, away)], shuffle, np.random.default_rng(1), looks=4)
    assert encounter.answers[-1][0] != UNKNOWN
    assert encounter.answers[-1][1] == pytest.approx(0.5, abs=0.01)
    assert encounter.pursuit.inquiry.conclude() is None


def test_rule_1_staring_earns_nothing(stage, random):
    visit(stage, [2], random)
    watch(stage, [Guest(2, 0, 0, 1), Guest(3, 0.17, 0, 0)], lambda: np.zeros(3), random, looks=2)
    inquiries = [pursuit.inquiry for pursuit in stage.recogniser.scenes[0].pursuits]
    before = [(each.answer(), len(each)) for each in inquiries]
    for _ in range(9):
        stage.recogniser.commit(np.zeros((1, 3)))
        stage.see(is_fresh=False)
    assert [(each.answer(), len(each)) for each in inquiries] == before
    assert any(each.belief.hypotheses for each in inquiries)
    assert [each.conclude() for each in inquiries] == [None, None]


def test_a_symmetric_thing_keeps_several_poses(stage, random):
    lid = [Guest(LID, 0, 0, 0)]
    stage.visit(lid, random)
    (encounter,) = stage.visit(lid, random)
    inquiry = encounter.pursuit.inquiry
    assert encounter.identity == 0
    assert np.count_nonzero(inquiry.weights() > 0.05) >= 3


def test_two_ends_that_turn_together_are_one_thing(stage, random):
    """The lid hides the bar's middle from the first look on."""
    stage.worlds.stage(0, [], np.random.default_rng(3))
    towards = np.arctan2(*stage.worlds.eyes[0, 1::-1, 3])
    guests = [Guest(7, 0, 0, towards + 0.3, 0, 0, 0.15), Guest(LID, 0, 0, 0)]
    follow = lambda: np.array([0.15 / np.pi - 0.07, 1, 0])  # noqa: E731
    encounters = watch(stage, guests, follow, np.random.default_rng(3), looks=6)
    assert [each.number for each in encounters].count(7) == 2
    lid, bar = sorted(stage.recogniser.scenes[0].pursuits, key=lambda each: each.is_moving)
    assert (len(lid.slots), len(bar.slots)) == (1, 2)
    assert bar.twist[2] == pytest.approx(0.15, abs=0.05)


def test_a_thing_that_is_tipped_over_is_proposed_by_the_roll_of_its_code(stage, random):
    visit(stage, [2], random)
    anchor = views_of(stage.owner.memory.traces[0][0])[0]
    tipped = View(np.rot90(anchor.image, axes=(1, 2)).copy(), anchor.frame)
    inquiry = Inquiry(shipped(), Shapes(stage.owner.memory), Rigour.in_passing(0.7), tipped)
    assert [(each.identity, each.may_tilt) for each in inquiry.belief.hypotheses] == [(0, True)]


@given(st.lists(st.floats(-1.5, 1.5), min_size=6, max_size=6))
def test_moving_thing_and_eye_together_leaves_the_sketch_as_it_was(twist):
    worlds = Stage(shipped()).worlds
    worlds.stage(0, [[Guest(2, 0, 0, 0)]], np.random.default_rng(0))
    anchor, motion = lone_view(worlds), exp(np.array(twist))
    frame = exp(np.array([0, 0, 0.4, 0, 0, 0])) @ anchor.frame
    sketch = Shape([anchor]).sketch(frame)
    moved = Shape([View(anchor.image, motion @ anchor.frame)]).sketch(motion @ frame)
    assert sketch[COVERED].sum() > 100
    np.testing.assert_allclose(moved, sketch, atol=1e-5)


def test_a_forecast_does_not_depend_on_how_deep_its_frame_is_aimed(stage, random):
    stage.worlds.stage(0, [[Guest(2, 0, 0, 0)]], random)
    anchor = lone_view(stage.worlds)
    sketch = Shape([anchor]).sketch(anchor.frame)
    nearer = sketch.copy()
    nearer[DEPTH] += 0.5 * sketch[COVERED]
    mean, _, visibility = shipped().forecast([sketch, nearer])
    np.testing.assert_allclose(*visibility, atol=1e-4)
    np.testing.assert_allclose(mean[1, DEPTH] - mean[0, DEPTH], 0.5, atol=1e-4)


def test_the_owner_makes_one_identity_of_a_thing_that_two_actors_found(stage, random):
    sightings = []
    for number in (10, 10, 11):
        watch(stage, seat([number], random, False), survey(random), random)
        sightings += stage.recogniser.hand_over()[0]
    assert [each.identity for each in sightings] == [UNKNOWN] * 3
    stage.owner.admit(sightings)
    assert len(stage.owner.memory) == 2
    with pytest.raises(RuntimeError, match="has 0 of 2 entries"):
        Owner(shipped(), MemorySettings()).hear(News(2, [], 0, shipped().weights()))

    full = Owner(shipped(), MemorySettings(identities=1))
    assert [entry.identity for entry in full.admit(sightings[::2])] == [0]


def test_overload_pauses_allocation_and_forces_no_match(stage, random):
    visit(stage, [2], random)
    for backlog, expected in ((256, {}), (200, {}), (100, {3: 1})):
        stage.recogniser.hear(News(0, [], backlog, shipped().weights()))
        assert visit(stage, [3], random) == expected


def test_the_residual_is_fitted_on_a_frozen_group_path(stage, random):
    visit(stage, [2, 4], random)
    encounters = [views_of(traces[0]) for traces in stage.owner.memory.traces.values()]
    data, substrate = fitting.transitions(encounters, random), Substrate()

    def changed_by(fit):
        before = {name: each.clone() for name, each in substrate.state_dict().items()}
        list(fit(substrate, data, 3, 5e-3, random))
        after = substrate.state_dict()
        return {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}

    assert changed_by(fitting.fit_group_path) == {"decoder"}
    assert changed_by(fitting.fit_residual) == {"residual"}
    errors = fitting.errors(shipped(), data)
    assert errors["group_path"] < errors["unmoved"] / 2


def test_a_ticket_that_is_open_at_a_promotion_is_scored_by_the_version_that_froze_it(stage, random):
    visit(stage, [2], random)
    first, second = views_of(stage.owner.memory.traces[0][0])[:2]
    ruined = shipped().weights()
    ruined["decoder.net.4.bias"] += 1

    def earned(before, after):
        substrate = shipped()
        inquiry = Inquiry(substrate, Shapes(stage.owner.memory), Rigour.in_passing(0.7), first)
        substrate.adopt(before)
        inquiry.commit(second.frame, 0)
        substrate.adopt(after)
        return inquiry.settle(second)

    sound = shipped().weights()
    assert earned(sound, ruined) == earned(sound, sound) > earned(ruined, ruined)
