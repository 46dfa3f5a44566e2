import shutil

import numpy as np
import pytest

import morph_dist
from morph_dist import MorphError
from morph_dist.cluster.census import stored_steps
from morph_dist.core.journal import Entry, Trace
from morph_dist.core.run import Run
from morph_dist.perception.solids.crops import OWNER, SIZE
from morph_dist.perception.solids.metric import WIDTH
from morph_dist.perception.solids.substrate import substrate_of
from tests.parts import assert_same, fingerprint, train_small

DRIFT, COUSIN = "tests.verbs.tasks:Drift", "tests.verbs.tasks:Cousin"


def test_a_run_starts_from_a_release_and_resumes_without_it(drift_run, tmp_path):
    parent, heir = shutil.copytree(drift_run, tmp_path / "parent"), Run(tmp_path / "heir")
    release = Run(parent).releases.load(None)
    options = {"init": parent, "settings": {"replay.warmup_steps": 10_000}}
    status = train_small(COUSIN, heir.folder, steps=100, **options)
    assert heir.manifest().settings.network.window == 3
    assert status["origin"]["weights_sha256"] == release.weights_sha256
    assert (status["origin"]["release"], status["origin"]["task"]) == (release.number, DRIFT)
    first = morph_dist.evaluate(heir.folder, episodes=3, release=0)["mean_return"]
    assert first == morph_dist.evaluate(parent, episodes=3)["mean_return"]
    assert first != morph_dist.evaluate(parent, episodes=3, release=0)["mean_return"]
    seeds = [set(stored_steps(run)["seed"]) for run in (heir, Run(parent))]
    assert seeds[0] and not seeds[0] & seeds[1]

    shutil.rmtree(parent)
    options["settings"]["replay.warmup_steps"] = 100
    resumed = train_small(COUSIN, heir.folder, steps=300, **options)
    assert resumed["origin"] == status["origin"] and resumed["updates"] > 0
    assert resumed["restored_checkpoint"] is not None and morph_dist.audit(heir.folder)["ok"]
    with pytest.raises(MorphError, match=f"was started from .*parent:{release.number}"):
        train_small(COUSIN, heir.folder, init=f"{parent}:0")


def test_the_encoder_and_the_identities_of_the_release_come_along(lift_copy, tmp_path):
    parent, heir = Run(lift_copy), Run(tmp_path / "heir")
    shutil.rmtree(lift_copy / "memory", ignore_errors=True)
    release, known = parent.releases.load(None), [_entry(0, 0), _entry(1, 1)]
    substrate = substrate_of(release.encoder)
    for _ in range(2):
        substrate.lineage.promote(np.eye(substrate.lineage.size), substrate.lineage.size)
    parent.journal().append([*known, _entry(2, 2)])
    record = release.record | {"journal_position": 2, "encoder_version": 2}
    number = parent.releases.add(release.weights, substrate.weights(), record)

    # These identities are blank, so no actor is to look at them.
    options = {"init": f"{lift_copy}:{number}", "settings": {"memory.tracks": 0}}
    status = train_small("lift", heir.folder, steps=1, **options)
    assert status["encoder_version"] == 2 and heir.releases.load(0).record["identities"] == 2
    assert_same(heir.releases.load(0).encoder, substrate.weights())
    journal = heir.journal().read()
    assert [(each.identity, each.encoder_version) for each in journal] == [(0, 0), (1, 1)]
    assert morph_dist.audit(heir.folder)["problems"] == []


def test_a_start_that_was_killed_inherits_when_it_is_resumed(drift_run, tmp_path, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "inherit", killed)
        train_small(DRIFT, tmp_path, init=drift_run, steps=1)
    train_small(DRIFT, tmp_path, steps=1)
    actions = [morph_dist.load(tmp_path, release=0), morph_dist.load(drift_run)]
    assert actions[0].act([0.5]) == actions[1].act([0.5])


def test_what_does_not_fit_is_refused_and_nothing_is_written(drift_run, tmp_path, monkeypatch):
    def refusal(task, run=tmp_path / "heir", init=drift_run, **options):
        before = fingerprint(drift_run)
        with pytest.raises(MorphError) as error:
            train_small(task, run, init=init, steps=1, **options)
        assert not fingerprint(tmp_path) and fingerprint(drift_run) == before
        return str(error.value)

    assert "has the sense observation of size 3, not 1" in refusal("Pendulum-v1")
    assert "network.width is 32" in refusal(DRIFT, settings={"network.width": 64})
    assert "no release 99" in refusal(DRIFT, init=f"{drift_run}:99")
    assert "not a MORPH run" in refusal(DRIFT, init=tmp_path / "absent")
    assert "was started without --init" in refusal(DRIFT, run=drift_run)
    monkeypatch.setenv("DRIFT_BOUND", "2")
    assert "action 0 from -1 to 2, not action 0 from -1 to 1" in refusal(DRIFT)


def test_a_refused_start_leaves_the_folder_free(drift_run, tmp_path, monkeypatch):
    def refuse(*_):
        raise MorphError("no room")

    monkeypatch.setattr("morph_dist.cluster.driver.drive", refuse)
    with pytest.raises(MorphError, match="no room"):
        train_small(DRIFT, tmp_path, init=drift_run)
    assert Run(tmp_path).is_vacant


def test_a_damaged_review_stops_neither_a_resume_nor_status(drift_run, tmp_path):
    run = shutil.copytree(drift_run, tmp_path / "run")
    (run / "reviews" / "000000.json").write_text("{")
    status = train_small(DRIFT, run, steps=700)
    assert status["state"] == "finished" and status["reviews"] == len(status["verdicts"]) + 1
    assert "000000.json cannot be read" in morph_dist.audit(run)["problems"][0]


def _entry(identity, version):
    key = np.eye(WIDTH, dtype=np.float32)[[identity]]
    image = np.zeros((1, OWNER + 1, SIZE, SIZE), np.float16)
    trace = Trace(image, key, np.eye(4)[None], np.zeros(1), np.zeros((1, 2), int))
    return Entry(identity, trace, version)
