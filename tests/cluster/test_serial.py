import dataclasses
import errno
import itertools
import os
import signal

import numpy as np
import pytest

import morph_dist
from morph_dist.cluster import census
from morph_dist.cluster.pool import SerialPool
from morph_dist.core.records import Controller
from morph_dist.core.run import Run
from morph_dist.worlds.gym.worlds import GymWorlds
from tests.parts import assert_same, fingerprint, train_small

# The ring wraps, a chunk pays for more than one job of updates, and episodes end.
BUSY = {"replay.megabytes": 1, "replay.samples_per_insert": 20}


def contents(run):
    checkpoints = Run(run).checkpoints
    state, blocks = checkpoints.latest().state, checkpoints.latest().blocks
    del state["status"]["trained_s"]
    rows = [
        checkpoints.read_block(file)["rows"] for each in blocks.values() for file in each.values()
    ]
    return [state["learner"]["weights"], state, np.concatenate(rows)]


@pytest.mark.parametrize(("actors", "shards"), [(1, 0), (2, 2)])
def test_a_stopped_and_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch, actors, shards):
    options = {
        "settings": BUSY | {"actor.worlds": 4 // actors, "replay.shards": shards},
        "actors": actors,
    }
    train_small("lift", tmp_path / "unbroken", steps=700, **options)

    train_small("lift", tmp_path / "broken", steps=130, **options)
    submit = SerialPool.submit
    for last_job in (1, 2, 3, 4):
        jobs = itertools.count(1)

        def interrupted(*job, jobs=jobs, last_job=last_job, **how):
            submit(*job, **how)
            if next(jobs) == 1 + last_job:  # The first comes before training starts.
                os.kill(os.getpid(), signal.SIGINT)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(SerialPool, "submit", interrupted)
            train_small("lift", tmp_path / "broken", steps=700, **options)
        assert morph_dist.status(tmp_path / "broken")["state"] == "stopped"
    train_small("lift", tmp_path / "broken", steps=700, **options)
    broken, unbroken = (contents(tmp_path / name) for name in ("broken", "unbroken"))
    assert_same(broken[1], unbroken[1])
    assert_same(*(census.stored_steps(Run(tmp_path / name)) for name in ("broken", "unbroken")))
    assert_same(broken[2][-400:], unbroken[2][-400:])


def test_another_seed_gives_another_run(tmp_path):
    for seed in (0, 1):
        train_small("tests.toys:Reach", tmp_path / str(seed), steps=64, seed=seed)
    (weights, _, rows), (other_weights, _, other_rows) = (contents(tmp_path / s) for s in "01")
    assert not np.array_equal(weights["critics.net.second"], other_weights["critics.net.second"])
    assert set(rows["seed"]) & set(other_rows["seed"]) == {0}


def test_a_gymnasium_run_restarts_its_open_episodes_and_joins_none(tmp_path):
    for steps in (100, 200, 300):
        status = train_small("tests.toys:Counter", tmp_path, steps=steps)
    rows = contents(tmp_path)[2].reshape(-1, 23)
    step, tag = rows["observation"].transpose(2, 0, 1)
    goes_on = rows["acted"][:, :-1]
    assert (np.diff(step)[goes_on] == 1).all() and (np.diff(tag)[goes_on] == 0).all()
    assert status["updates"] == (status["env_steps"] - 100) * 4 // 32 // 8 * 8


def test_a_finished_run_asked_for_the_same_steps_stays_as_it_is(lift_run, lift_copy):
    status = train_small("lift", lift_copy, steps=700)
    assert status["reviews"] == morph_dist.status(lift_run)["reviews"]
    assert_same(contents(lift_copy), contents(lift_run))


def test_worlds_that_break_are_counted_and_dumped_and_never_reach_replay(tmp_path, monkeypatch):
    def step_and_break(worlds, *given):
        outcome = step(worlds, *given)
        broken = worlds.sense().vector[:, 0] == 3
        outcome.utility[broken] = worlds.sense().vector[broken] = np.nan
        return dataclasses.replace(outcome, broken=broken)

    step = GymWorlds.step
    monkeypatch.setattr(GymWorlds, "step", step_and_break)
    status = train_small("tests.toys:Counter", tmp_path, steps=400)
    dumps = sorted((tmp_path / "faults").iterdir())
    assert status["faults"] > 100 == len(dumps)
    assert np.load(dumps[0])["step"] == 2
    rows = contents(tmp_path)[2]
    assert all(np.isfinite(rows[name]).all() for name in rows.dtype.names)
    assert rows["observation"][:, 0].max() == 2


def test_a_resume_goes_on_without_a_damaged_block_and_says_so(lift_copy):
    before = morph_dist.status(lift_copy)
    block = sorted((lift_copy / "checkpoints/replay").iterdir())[-1]
    block.write_bytes(block.read_bytes()[:-1])
    after = train_small("lift", lift_copy, steps=701)
    assert after["updates"] == before["updates"]
    assert 0 < after["replay_steps"] < before["replay_steps"]
    assert [f"{block} cannot be read" in line for line in after["incidents"]] == [True]
    assert len(census.stored_steps(Run(lift_copy))) == after["replay_steps"]


def test_a_disk_that_stays_full_ends_the_run_and_harms_nothing(lift_copy, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = [fingerprint(lift_copy / name) for name in ("checkpoints", "releases")]
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(morph_dist.MorphError, match=r"is full, and 0\.01 minutes have passed"):
        train_small("lift", lift_copy, settings={"recovery.outage_minutes": 0.01})
    assert [fingerprint(lift_copy / name) for name in ("checkpoints", "releases")] == before


def test_recognition_resumes_exactly_and_asks_for_looks(tmp_path):
    options = {"settings": {"actor.worlds": 2, "actor.chunk_steps": 7}}
    status = train_small("tabletop", tmp_path / "unbroken", steps=260, **options)
    for steps in (110, 160, 260):
        train_small("tabletop", tmp_path / "broken", steps=steps, **options)
    runs = [Run(tmp_path / name) for name in ("broken", "unbroken")]
    journals = [[dataclasses.asdict(entry) for entry in run.journal().read()] for run in runs]
    assert_same(*journals)
    assert_same(*map(census.stored_steps, runs))
    assert status["identities"] == len({entry["identity"] for entry in journals[0]}) >= 4
    assert status["verdicts"][-1]["journal_position"] == len(journals[0])
    assert Controller.OTHER in contents(tmp_path / "broken")[2]["controller"]


def test_an_errand_resumes_exactly(tmp_path):
    for name, stops in (("unbroken", [480]), ("broken", [130, 480])):
        for steps in stops:
            train_small("fetch", tmp_path / name, steps=steps, settings={"reviewer.share": 1e-6})
    broken, unbroken = (contents(tmp_path / name) for name in ("broken", "unbroken"))
    assert unbroken[1]["status"]["identities"] > 4
    assert_same(broken[1], unbroken[1])
