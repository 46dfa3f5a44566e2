import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morph_dist.replay.ring import YOUTH, Ring
from tests.parts import assert_same, chunks_of, small_settings

CHUNKS = chunks_of("tests.toys:Counter", 24)


def ring_of(room, recency=0.6):
    megabytes = room * CHUNKS[0].rows.nbytes / 1e6
    settings = small_settings({"replay.megabytes": megabytes, "replay.recency": recency})
    return Ring(settings.replay, CHUNKS[0].rows.dtype, settings.span, 0)


def restored(room, state, blocks, lost=()):
    ring = ring_of(room)
    for name in state["blocks"]:
        if name not in lost:
            ring.restore_block(name, blocks[name])
    ring.restore(state, list(lost))
    return ring


@given(st.floats(2.1, 9), st.sets(st.integers(0, 23), min_size=1, max_size=6))
def test_blocks_that_are_each_saved_once_restore_the_ring_exactly(room, moments):
    ring, blocks = ring_of(room), {}
    for number, chunk in enumerate(CHUNKS):
        ring.insert(chunk)
        if number in moments:
            state = ring.state()
            blocks |= {name: ring.block(name) for name in state["blocks"] if name not in blocks}
            copy, whole = restored(room, state, blocks), f"0-{ring.capacity}"
            assert_same(copy.block(whole), ring.block(whole))
            assert copy.level() == ring.level()
            listed = [ring.starts_in(name, blocks[name], state) for name in state["blocks"]]
            held = ring.block(whole)
            stored = held["rows"][held["priority"] > 0], np.concatenate(listed)
            assert_same(*(np.sort(rows, order=["seed", "step"])["seed"] for rows in stored))
            assert_same(copy.sample(20, True), ring.sample(20, True))


@given(st.floats(4, 9), st.integers(2, 24), st.sets(st.integers(0, 8), max_size=2))
def test_no_sequence_reaches_into_a_lost_block(room, count, places):
    ring = ring_of(room)
    for chunk in CHUNKS[:count]:
        ring.insert(chunk)
    state = ring.state()
    names = state["blocks"]
    lost = [name for place, name in enumerate(names) if place in places and len(names) > 3]
    copy = restored(room, state, {name: ring.block(name) for name in names}, lost)
    assert ring.level().steps / 5 < copy.level().steps <= ring.level().steps
    step, tag = copy.sample(2000, False)["observation"].astype(int).transpose(2, 0, 1)
    assert (tag == tag[:, :1]).all() and tag.all()
    np.testing.assert_array_equal(step, (step[:, [3]] + np.arange(-3, 5)).clip(0, 1 + tag % 7))


@pytest.mark.parametrize("recency", [0, 0.6, 0.99])
@pytest.mark.parametrize("room", [16, 30])
def test_the_odds_of_a_step_fall_with_a_power_of_its_age(room, recency):
    ring = ring_of(room, recency)
    for chunk in CHUNKS:
        ring.insert(chunk)
    written = ring.state()["written"]
    held = ring.block(f"{max(0, written - ring.capacity)}-{written}")
    ages = np.arange(len(held["rows"]))[::-1][held["priority"] > 0]
    names = held["rows"][held["priority"] > 0][["seed", "step"]].tolist()
    age_of = dict(zip(names, ages, strict=True))
    drawn = [age_of[name] for name in ring.sample(30_000, False)[["seed", "step"]][:, 3].tolist()]
    assert set(drawn) == set(ages)
    expected = np.average(ages, weights=(ages + YOUTH) ** -float(recency))
    assert np.mean(drawn) == pytest.approx(expected, rel=0.02)
