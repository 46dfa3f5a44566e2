from collections import Counter

import numpy as np

from morph_dist.worlds.tabletop_objects import LID, PLATE, parts_of
from morph_dist.worlds.tasks import make_worlds


def guests(split, seeds):
    worlds = make_worlds("tabletop", len(seeds), split)
    worlds.reset(np.arange(len(seeds)), np.array(seeds))
    return Counter(g.number for w in range(len(seeds)) for g in worlds.truth(w) if g.number != LID)


def test_objects_return_new_ones_keep_arriving_and_the_splits_share_none():
    early, late = guests("train", range(100)), guests("train", range(100, 200))
    assert len(early.keys() & late.keys()) > 5 and len(late.keys() - early.keys()) > 20
    assert not early.keys() & guests("held-out", range(100)).keys()


def test_look_alikes_differ_in_one_plate_alone():
    first, second = parts_of(20), parts_of(21)
    assert all(map(np.array_equal, first[:3], second[:3]))
    assert np.flatnonzero((first.colour != second.colour).any(1)).tolist() == [PLATE]


def test_circling_succeeds_and_staring_earns_nothing():
    worlds = make_worlds("tabletop", 2)
    worlds.reset(np.arange(2), np.array([1, 1]))
    command = np.array([[0.25, 0, 0], [0, 0, 0]])
    outcomes = [worlds.step(np.ones(2, bool), command) for _ in range(45)]
    assert [outcome.cut_off.all() for outcome in outcomes] == [False] * 44 + [True]
    assert outcomes[-1].success.tolist() == [True, False]
    circling, staring = sum(outcome.utility.sum(1) for outcome in outcomes)
    assert circling > 15 and staring < 5
