"""The contract that both stores keep."""

import contextlib
import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from morph_dist.cluster.assembly import reverb_at, shard_factory
from morph_dist.core.seeds import Purpose, episode_seed
from tests.parts import chunks_of, small_settings, spec_of

COUNTER, REACH = "tests.toys:Counter", "tests.toys:Reach"
# Reverb's limiter allows all the sampling below.
UNPACED = {"replay.warmup_steps": 1, "replay.samples_per_insert": 4096}
UNIFORM = {"replay.recency": 0}

pytestmark = pytest.mark.parametrize(
    "kind", ["ring", pytest.param("reverb", marks=pytest.mark.reverb)]
)


class Replay:
    def __init__(self, kind, task, changes):
        self._spec = spec_of(task)
        self._settings = small_settings(UNPACED | UNIFORM | {"replay.store": kind} | changes)
        self.keeper = shard_factory(self._spec, self._settings, 0)()

    def connect(self):
        if self._settings.replay.store == "ring":
            return self.keeper
        return reverb_at(f"localhost:{self.keeper.port()}", self._spec, self._settings)


@contextlib.contextmanager
def opened(kind, task=COUNTER, changes=None):
    replay = Replay(kind, task, changes or {})
    with contextlib.closing(replay.keeper):
        yield replay


def starts(store, count=3000):
    return {tuple(row) for row in store.sample(count, False)["observation"][:, 3]}


@settings(max_examples=15)
@given(st.integers(1, 20), st.integers(2, 6), st.integers(1, 5), st.floats(2, 6))
def test_sequences_never_cross_a_reset_or_a_seam(kind, chunk_steps, window, future, room):
    changes = {"actor.chunk_steps": chunk_steps, "network.window": window}
    changes |= {"learner.return_steps": future, "learner.model_horizon": 1}
    chunks = chunks_of(COUNTER, 12, changes)
    changes["replay.megabytes"] = room * chunks[0].rows.nbytes / 1e6
    with opened(kind, changes=changes) as replay:
        store = replay.connect()
        for chunk in chunks:
            store.insert(chunk)
            if store.level().steps:
                step, tag = store.sample(100, False)["observation"].astype(int).transpose(2, 0, 1)
                assert (tag == tag[:, :1]).all()
                unclipped = step[:, [window - 1]] + np.arange(1 - window, future + 1)
                np.testing.assert_array_equal(step, unclipped.clip(0, 1 + tag % 7))


def test_rule_1_every_step_starts_one_sequence_and_all_are_as_likely(kind):
    chunks = chunks_of(COUNTER, 3)
    with opened(kind) as replay:
        store = replay.connect()
        for chunk in chunks:
            store.insert(chunk)
        drawn = store.sample(30_000, False)["observation"][:, 3]
    made = np.concatenate([chunk.rows[chunk.overlap :] for chunk in chunks])[:-4]
    seen, counts = np.unique(drawn, axis=0, return_counts=True)
    np.testing.assert_array_equal(seen, np.unique(made[made["acted"]]["observation"], axis=0))
    np.testing.assert_allclose(counts, counts.mean(), rtol=0.45)


def test_rows_come_back_as_they_went_in(kind):
    (chunk,) = chunks_of("lift", 1)
    with opened(kind, "lift") as replay:
        store = replay.connect()
        store.insert(chunk)
        drawn = store.sample(51, True)
    assert drawn.shape == (51, 8) and drawn.dtype == chunk.rows.dtype
    sent = {row.tobytes() for row in chunk.rows.ravel()}
    assert all(row.tobytes() in sent for row in drawn.ravel())


def test_rule_6_a_store_stays_within_its_bytes_and_drops_the_oldest(kind):
    chunks = chunks_of(COUNTER, 30)
    with opened(kind, changes={"replay.megabytes": 0.05}) as replay:
        store = replay.connect()
        for chunk in chunks:
            store.insert(chunk)
        assert 20_000 < store.level().steps * chunks[0].rows.itemsize <= 50_000
        recent = np.concatenate([chunk.rows["seed"].ravel() for chunk in chunks[-6:]])
        assert np.isin(store.sample(500, False)["seed"], recent).all()


@pytest.mark.parametrize("axis", ["worlds", "steps"])
def test_surprising_steps_are_sampled_more_but_only_when_asked(kind, axis):
    (chunk,) = chunks_of(REACH, 1)
    surprise = np.array([0, 0, 0, np.log(3)])
    chunk.rows["score"] = surprise if axis == "worlds" else np.resize(surprise, 23)[:, None]
    with opened(kind, REACH) as replay:
        store = replay.connect()
        store.insert(chunk)
        for prioritised, share in ((True, 1 / 2), (False, 1 / 4)):
            scores = store.sample(24_000, prioritised)["score"][:, 3]
            assert (scores > 0).mean() == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("score", np.nan, "not been scored"),
        ("observation", np.inf, "not finite"),
        ("seed", episode_seed(Purpose.REVIEW, 0, 0), "review or evaluation"),
    ],
)
def test_rule_1_what_may_not_enter_replay_is_refused(kind, field, value, cause):
    (chunk,) = chunks_of(COUNTER, 1)
    chunk.rows[field][chunk.overlap, 0] = value
    with opened(kind) as replay:
        store = replay.connect()
        with pytest.raises(ValueError, match=cause):
            store.insert(chunk)
        assert store.level().steps == 0


def test_rule_1_no_chunk_counts_twice(kind):
    (chunk,) = chunks_of(COUNTER, 1)
    with opened(kind) as replay:
        store = replay.connect()

        def arriving():
            """An actor is sent its way to Reverb afresh with every job."""
            return store if kind == "ring" else pickle.loads(pickle.dumps(store))

        arriving().insert(chunk)
        arriving().insert(dataclasses.replace(chunk, actor=1))
        with pytest.raises(ValueError, match="already stored"):
            arriving().insert(chunk)


def test_a_checkpoint_brings_the_same_steps_to_a_new_store(kind):
    with opened(kind) as old, opened(kind) as new:
        store = old.connect()
        for chunk in chunks_of(COUNTER, 3):
            store.insert(chunk)
        state, level = old.keeper.state(), store.level()
        for name in state["blocks"]:
            new.keeper.restore_block(name, old.keeper.block(name))
        new.keeper.restore(state, lost=[])
        assert new.connect().level() == level
        assert starts(new.connect(), 6000) == starts(store, 6000)
