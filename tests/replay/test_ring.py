import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morph_dist.core.seeds import Purpose, episode_seed
from morph_dist.replay.limiter import Limiter
from morph_dist.replay.ring import Ring
from tests.parts import chunks_of, small_settings

COUNTER = "tests.toys:Counter"


def ring_for(chunk, changes=None):
    settings = small_settings(changes)
    return Ring(settings.replay, chunk.rows.dtype, settings.span, 0)


@given(st.integers(1, 20), st.integers(2, 6), st.integers(1, 5), st.floats(2, 6))
def test_sequences_never_cross_a_reset_or_the_rings_seam(chunk_steps, window, future, room):
    changes = {"actor.chunk_steps": chunk_steps, "network.window": window}
    changes |= {"learner.return_steps": future, "learner.model_horizon": 1}
    chunks = chunks_of(COUNTER, 12, changes)
    ring = ring_for(chunks[0], changes | {"replay.megabytes": room * chunks[0].rows.nbytes / 1e6})
    for chunk in chunks:
        ring.insert(chunk)
        if ring.steps:
            step, tag = ring.sample(100, False)["observation"].astype(int).transpose(2, 0, 1)
            assert (tag == tag[:, :1]).all()
            unclipped = step[:, [window - 1]] + np.arange(1 - window, future + 1)
            np.testing.assert_array_equal(step, unclipped.clip(0, 1 + tag % 7))


def test_rule_1_every_step_starts_exactly_one_sequence():
    chunks = chunks_of(COUNTER, 3)
    ring = ring_for(chunks[0])
    for chunk in chunks:
        ring.insert(chunk)
    made = np.concatenate([chunk.rows[chunk.overlap :] for chunk in chunks])[:-4]
    expected = {tuple(observation) for observation in made[made["acted"]]["observation"]}
    assert ring.steps == len(expected)
    assert {tuple(row) for row in ring.sample(5000, False)["observation"][:, 3]} == expected


def test_rule_6_the_ring_stays_within_its_bytes_and_drops_the_oldest():
    chunks = chunks_of(COUNTER, 40)
    ring = ring_for(chunks[0], {"replay.megabytes": 0.05})
    for chunk in chunks:
        ring.insert(chunk)
    assert 45_000 < ring.block(0).nbytes + ring.state()["priority"].nbytes <= 50_000
    recent = np.concatenate([chunk.rows["seed"].ravel() for chunk in chunks[-6:]])
    assert np.isin(ring.sample(500, False)["seed"], recent).all()


def test_surprising_steps_are_sampled_more_but_only_when_asked():
    (chunk,) = chunks_of("tests.toys:Reach", 1)
    chunk.rows["score"] = [0, 0, 0, np.log(3)]
    ring = ring_for(chunk)
    ring.insert(chunk)
    for prioritised, share in ((True, 1 / 2), (False, 1 / 4)):
        scores = ring.sample(8000, prioritised)["score"][:, 3]
        assert (scores > 0).mean() == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("score", np.nan, "not been scored"),
        ("observation", np.inf, "not finite"),
        ("seed", episode_seed(Purpose.REVIEW, 0, 0), "review or evaluation"),
    ],
)
def test_rule_1_what_may_not_enter_replay_is_refused(field, value, cause):
    (chunk,) = chunks_of(COUNTER, 1)
    ring = ring_for(chunk)
    chunk.rows[field][chunk.overlap, 0] = value
    with pytest.raises(ValueError, match=cause):
        ring.insert(chunk)
    assert ring.steps == 0


def test_rule_1_no_chunk_counts_twice():
    (chunk,) = chunks_of(COUNTER, 1)
    ring = ring_for(chunk)
    ring.insert(chunk)
    ring.insert(dataclasses.replace(chunk, actor=1))
    with pytest.raises(ValueError, match="already stored"):
        ring.insert(chunk)


@given(
    st.floats(1e-3, 16),
    st.integers(1, 500),
    st.integers(1, 64),
    st.floats(0, 100),
    st.lists(st.tuples(st.booleans(), st.integers(0, 200)), min_size=50, max_size=200),
)
def test_rule_6_the_limiter_holds_its_ratio_and_never_blocks_both_sides(
    ratio, warmup, round_updates, slack, turns
):
    limiter = Limiter(ratio, warmup, round_updates, slack)
    total = updates = 0
    for actor_first, steps in turns:
        assert limiter.may_insert or limiter.rounds_owed >= 1
        if limiter.may_insert and (actor_first or not limiter.rounds_owed):
            total += steps
            limiter.inserted(steps, total)
        else:
            updates += round_updates
            limiter.updated(round_updates)
        owed = max(0, total - warmup) * ratio - updates
        assert -1e-6 <= owed <= max(slack, round_updates) + 200 * ratio + 1e-6
